"""Scenes: their pixels, their place on the ground, and how their values become colours."""
