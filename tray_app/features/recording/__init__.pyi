from .record_files import all_records, decisions_path, forget_deleted_records, record_path, records_folder
from .recorder import Recorder
from .records import Author, Edit, RepositoryWork, WorkRecord
from .snapshots import recording_bring_back

__all__ = [
    "Author",
    "Edit",
    "Recorder",
    "RepositoryWork",
    "WorkRecord",
    "all_records",
    "decisions_path",
    "forget_deleted_records",
    "record_path",
    "recording_bring_back",
    "records_folder",
]
