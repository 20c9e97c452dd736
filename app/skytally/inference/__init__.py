"""Running a model on pixels: runtimes, devices and batching."""
