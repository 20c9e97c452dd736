"""`skytally evaluate`."""

import json
from argparse import Namespace
from dataclasses import asdict
from functools import partial
from statistics import fmean

from tqdm import tqdm

from skytally._util.files import check_replaceable
from skytally._util.words import plural
from skytally.catalog.models import find_model
from skytally.cli.output import require_suffix, say
from skytally.training.metrics import SIZES, ClassScore, mean_ap
from skytally.training.plots import write_curves
from skytally.workflows.evaluate import evaluate

COLUMNS = ("AP50", "AP75", "AP50:95", *SIZES, "best F1", "at")


def run(arguments: Namespace) -> int:
    if arguments.plot:
        check_replaceable(require_suffix(arguments.plot, ".svg"), arguments.overwrite)
    tally = evaluate(
        find_model(arguments.model),
        arguments.data,
        gsd=arguments.gsd,
        resolution=arguments.resolution,
        device=arguments.device,
        match=arguments.match,
        thorough=arguments.thorough,
        watch=partial(tqdm, unit="image", leave=False, disable=None),
    )
    scores = tally.scores(sampled=arguments.coco)
    if tally.other_names:
        say(f"The model has no class named: {', '.join(sorted(tally.other_names))}.")
    if tally.too_coarse:
        say(f"Too coarse to search, and counted as missed: {plural(tally.too_coarse, 'picture')}.")
    if arguments.plot:
        write_curves(tally, scores, arguments.plot)
    if arguments.json:
        classes = {name: asdict(score) for name, score in scores.items()}
        summary = {"mAP50": mean_ap(scores), "match": tally.match, "classes": classes}
        print(json.dumps(summary, indent=2))
        return 0
    rows = {name: _cells(score) for name, score in scores.items()}
    print(f"{'class':20}{'objects':>8}", *(f"{column:>8}" for column in COLUMNS), sep="")
    for name, cells in rows.items():
        print(f"{name:20}{scores[name].objects:8}{_line(cells)}")
    known = ([c for c in column if c is not None] for column in zip(*rows.values(), strict=True))
    print(f"{'mean':28}{_line([fmean(cells) if cells else None for cells in known][:-1])}")
    print(f"Matched: {tally.match}. The sizes give AP50:95.")
    return 0


def _cells(score: ClassScore) -> list[float | None]:
    sizes = map(score.by_size.get, SIZES)
    return [score.ap50, score.ap75, score.ap50_95, *sizes, score.best_f1, score.best_threshold]


def _line(cells: list[float | None]) -> str:
    return "".join(f"{'-':>8}" if cell is None else f"{cell:8.3f}" for cell in cells)
