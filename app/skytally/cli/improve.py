"""`skytally improve`."""

import json
import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict

from tqdm import tqdm

from skytally.catalog.models import find_model
from skytally.cli.output import say
from skytally.errors import SkytallyError
from skytally.project.project import Project
from skytally.training.needs import require_torch, training_device

LONGEST_MINUTES = 600


def run(arguments: Namespace) -> int:
    require_torch()
    model = find_model(arguments.model)
    if model.card.teaching:
        raise SkytallyError(
            f"{model.card.id} has been taught already. "
            f"Teach {model.card.teaching.base} again, with all of the projects."
        )
    if model.weights is None:
        raise SkytallyError(f"{model.card.id} is only an ONNX graph. Choose a bundled model.")
    if not 0 < arguments.minutes <= LONGEST_MINUTES:
        raise SkytallyError(f"The time must be above 0, and at most {LONGEST_MINUTES} minutes.")
    from skytally.workflows.finetune.improve import improve

    with ExitStack() as stack:
        paths = dict.fromkeys(path.resolve() for path in arguments.projects)
        projects = [stack.enter_context(Project.open(path)) for path in paths]
        bar = stack.enter_context(
            tqdm(total=1, leave=False, disable=None, bar_format="{l_bar}{bar}| {remaining}")
        )

        def report(share: float) -> None:
            bar.update(share - bar.n)
            if arguments.piped:
                print(json.dumps({"done": share}), flush=True)
                # The window answers each line. To cancel it closes the pipe, as it does if it dies.
                if not sys.stdin.readline():
                    raise KeyboardInterrupt

        seconds, device = 60 * arguments.minutes, training_device(arguments.device)
        result = improve(projects, model, arguments.name, seconds, device, report)
    if arguments.piped:
        print(json.dumps(asdict(result)), flush=True)
        return 0
    for remark in result.remarks:
        say(remark)
    print(f"{'AP50, held out':20}{'objects':>8}{'before':>8}{'after':>8}")
    for row in result.classes:
        scores = ("-" if ap is None else f"{ap:.2f}" for ap in (row.before, row.after))
        outcome = "taught" if row.taught else "left as it was"
        print(f"{row.name:20}{row.objects:8}", *(f"{s:>7}" for s in scores), "", outcome)
    if result.model_id:
        print(f"Use it with: skytally detect --model {result.model_id}")
    else:
        print("Nothing got better, so no model was saved. Correct and check more ground.")
    return 0
