"""Settings and the file that holds them."""
