"""Works out from the files what DSH's next start would do. No plugin code is run."""
