"""Hand a model over as C, Python, ONNX or an FMU, none of which needs this package."""
