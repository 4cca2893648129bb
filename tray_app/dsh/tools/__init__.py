"""What can be told from a tool call about where it writes. It errs towards more places."""
