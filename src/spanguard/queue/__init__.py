"""The durable queue: one interface, two engines."""
