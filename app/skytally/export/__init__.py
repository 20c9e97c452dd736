"""Writing results as files for a GIS."""
