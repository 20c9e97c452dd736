"""Models, the devices that run them, and the pipeline that takes them over a scene."""
