"""Plumbing that knows nothing of imagery: files, folders, wording, ONNX sessions."""
