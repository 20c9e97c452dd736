"""Labelled data, losses, metrics and the one training loop. Needs neither GDAL nor Qt."""
