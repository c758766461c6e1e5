"""Where each library keeps the content of its spans."""
