"""Rotated boxes, their overlap, and tiling."""
