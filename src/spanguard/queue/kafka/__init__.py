"""The distributed queue engine, on the topics and encoding of the Collector's Kafka components."""
