from .files import MAX_FILE_SIZE, blob_of, blobs_in, other_spellings, read_text, stamp_at
from .notes import Note, Save, SessionName
from .store import Store, all_stores, space_in_use, stores_folder

__all__ = [
    "MAX_FILE_SIZE",
    "Note",
    "Save",
    "SessionName",
    "Store",
    "all_stores",
    "blob_of",
    "blobs_in",
    "other_spellings",
    "read_text",
    "space_in_use",
    "stamp_at",
    "stores_folder",
]
