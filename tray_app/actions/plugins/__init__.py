"""Trial plugins. A trial runs in a copy of the profile, and never touches the user's own."""
