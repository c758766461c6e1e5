"""What `spanguard demo` runs around the proxy: a sample app and a destination."""
