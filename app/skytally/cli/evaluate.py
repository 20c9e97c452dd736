"""`skytally evaluate`."""

import json
from argparse import Namespace
from dataclasses import asdict
from functools import partial

from tqdm import tqdm

from skytally.detection.models import find_model
from skytally.evaluation import evaluate
from skytally.training.metrics import mean_ap


def run(arguments: Namespace) -> int:
    scores = evaluate(
        find_model(arguments.model),
        arguments.data,
        gsd=arguments.gsd,
        resolution=arguments.resolution,
        device=arguments.device,
        watch=partial(tqdm, unit="image", leave=False, disable=None),
    )
    if arguments.json:
        classes = {name: asdict(score) for name, score in scores.items()}
        print(json.dumps({"mAP50": mean_ap(scores), "classes": classes}, indent=2))
        return 0
    print(f"{'class':20}{'objects':>8}{'AP50':>8}{'best F1':>9}{'at':>6}")
    for name, score in scores.items():
        print(
            f"{name:20}{score.objects:8}{score.ap50:8.3f}{score.best_f1:9.3f}{score.best_threshold:6.2f}"
        )
    print(f"{'mean':28}{mean_ap(scores):8.3f}")
    return 0
