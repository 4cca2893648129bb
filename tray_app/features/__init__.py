"""One folder for each thing that Closeout does. A feature uses another only through that one's `__init__.py`."""
