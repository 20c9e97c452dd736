"""Labelled data, losses, metrics and the one training loop. Needs neither GDAL nor Qt."""

import os

# By default OpenMP's threads spin while they wait for one another, which on shared cores takes the
# time from the very thread that they wait for. It reads this once, as torch is imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
