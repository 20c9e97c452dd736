"""Georeferences, coordinate systems, rotated boxes, their overlap, and tiling."""
