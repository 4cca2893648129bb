"""Reading and writing git repositories. Nothing here knows of DSH or its sessions."""
