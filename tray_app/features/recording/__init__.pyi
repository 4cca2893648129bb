from .record_files import forget_deleted_records, record_path, records_folder
from .recorder import Recorder
from .records import Edit, RepositoryWork, WorkRecord

__all__ = [
    "Edit",
    "Recorder",
    "RepositoryWork",
    "WorkRecord",
    "forget_deleted_records",
    "record_path",
    "records_folder",
]
