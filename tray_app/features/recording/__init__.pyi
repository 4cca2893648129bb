from .record_files import decisions_path, forget_deleted_records, record_path, records_folder
from .recorder import Recorder
from .records import Edit, RepositoryWork, WorkRecord

__all__ = [
    "Edit",
    "Recorder",
    "RepositoryWork",
    "WorkRecord",
    "decisions_path",
    "forget_deleted_records",
    "record_path",
    "records_folder",
]
