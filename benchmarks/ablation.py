"""Each published detector against its own baseline, from scratch, under one short budget.

python benchmarks/ablation.py DATA RUNS [MODEL...]
"""

import json
import sys
from collections import deque
from pathlib import Path

import torch
from msgspec.structs import replace

from skytally import nets
from skytally._util.files import make_folder
from skytally._util.folders import BUNDLED_MODELS
from skytally.training.loop import LOG, train
from skytally.training.recipe import read_recipe

STEPS = 600
BATCHES = {  # crops, and their side: a step that suits a CPU
    "cbca-yolo": (16, 192),
    "amdssd": (8, 224),
    "r-yolov4": (16, 192),
    "dy-yolo": (16, 128),
    "foveasdet": (4, 320),
}

data, runs = map(Path, sys.argv[1:3])
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
for name in sys.argv[3:] or BATCHES:
    contributions = [switch for switch in nets.ARCHITECTURES[name].SWITCHES if switch != "rotation"]
    variants = {"all on": [], "baseline": contributions}
    if "log-iou" in contributions:
        variants["overlap as printed"] = ["log-iou"]
    for variant, off in variants.items():
        recipe = read_recipe(BUNDLED_MODELS / name / "recipe.toml")
        batch, crop = BATCHES[name]
        recipe = replace(recipe, batch=batch, crop=crop, showings=1)
        recipe = replace(recipe, off=off, steps=STEPS, validate_every=STEPS)
        run = make_folder(runs / f"{name} {variant}")
        deque(train(recipe, data, run, device), maxlen=0)
        score = json.loads((run / LOG).read_text().splitlines()[-1])["mAP50"]
        print(f"{name}, {variant}: mAP50 {score:.3f} on {recipe.validation}", flush=True)
