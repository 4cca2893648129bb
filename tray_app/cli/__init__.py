"""The closeout command. It never imports Qt."""
