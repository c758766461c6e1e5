"""Models that run in this process, on ONNX Runtime. Each module imports without the `models` extra."""
