"""Accuracy, speed and fault benchmarks. Run each as ``python -m benchmarks.NAME``."""
