"""Works out from a tool call where it may write. In doubt, it names too many places rather than too few."""
