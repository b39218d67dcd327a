"""What travels with or from a model: its card and its ONNX graph."""
