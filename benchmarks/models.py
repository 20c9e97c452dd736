"""Each bundled model, and the thorough search, as whole processes: python models.py SCENE."""

import sys
import tempfile

from measure import process

from skytally.catalog.models import list_models

names = [model.card.id for model in list_models()[0] if model.is_bundled]
usual = None
with tempfile.TemporaryDirectory() as folder:
    for options in (*([name] for name in names), ["general", "--thorough"]):
        command = ["detect", sys.argv[1], "-o", folder, "--overwrite", "--model", *options]
        seconds = process([sys.executable, "-m", "skytally", *command])[0]
        usual = usual or seconds
        print(f"{' '.join(options)}: {seconds:.1f} s, {seconds / usual:.1f}× general")
