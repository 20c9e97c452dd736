"""The pipeline that takes a model over imagery, tile by tile."""
