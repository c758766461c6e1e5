"""Reports as tables in a terminal and as files."""
