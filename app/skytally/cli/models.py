"""`skytally models`."""

import json
from argparse import Namespace

import msgspec

from skytally.catalog.models import list_models
from skytally.cli.output import say


def run(arguments: Namespace) -> int:
    models, problems = list_models()
    for problem in problems:
        say(problem)
    if arguments.json:
        print(json.dumps([msgspec.to_builtins(model.card) for model in models], indent=2))
        return 0
    for card in (model.card for model in models):
        print(f"{card.id}: {card.summary}")
        for label, text in card.facts().items():
            print(f"  {label + ':':10}{text}")
    return 0
