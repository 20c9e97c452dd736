"""Fine-tunes a model on projects, tests it on ground held out, and installs it for the user."""

import copy
import dataclasses
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from safetensors.torch import load_file
from torch import nn

from skytally import nets
from skytally.catalog.card import Card, ClassCard, Teaching
from skytally.catalog.models import Model, free_id, new_model_folder
from skytally.detection.passes import LONGEST_COARSE_PIXELS
from skytally.detection.scale import coarse_factor
from skytally.geo.boxes import to_boxes
from skytally.nets.detector import Detector
from skytally.nets.taught import Taught, within
from skytally.project.project import Project
from skytally.training.crops import Batches
from skytally.training.feed import feed
from skytally.training.metrics import ClassScore
from skytally.training.pool import Picture, Pool
from skytally.training.publish import write_model
from skytally.training.recipe import ClassSpec, Recipe, Source
from skytally.training.trainer import Trainer
from skytally.training.validation import detect, validate
from skytally.workflows.finetune.dataset import FinetuneDataset, prepare

LEARNING_RATE = 0.003
EXAMPLES = Source("The projects", zoom=(0.6, 1.6), mosaic=0.6, keep_colours=True)
# A few checked cells show little of what a class is not. Their background, disguised, shows more.
DECOYS = Source("The projects", share=0.55, zoom=(0.4, 3), mosaic=0.3, decoys=True)
MOST_SEARCHED, OFTEN = 100, 0.1
NEARLY_SURE = 0.2  # a faint mistake on the examples is a firm one somewhere else
ROUND_SECONDS, FEWEST_STEPS, MOST_STEPS = 80, 100, 1500
# A fixed rate turns the time asked for into steps, so a busy machine makes the same model, later.
PIXELS_PER_SECOND = {"cpu": 1_700_000, "cuda": 20_000_000}
SHARES = (1, 20, 60)  # of the crops: for a class left alone, a corrected one, and a new one
CLEAR_GAIN, USEFUL_AP = 0.01, 0.25
THRESHOLD_LIMITS = (0.3, 0.6)  # the best of so few examples is partly luck


@dataclass(frozen=True)
class ClassResult:
    name: str
    objects: int  # on the ground held out
    before: float | None  # AP50; None for a new class
    after: float
    taught: bool


@dataclass(frozen=True)
class Improvement:
    model_id: str | None  # None if nothing got better
    classes: list[ClassResult]
    remarks: list[str]


def improve(
    projects: Sequence[Project],
    model: Model,
    name: str | None,
    seconds: float,
    device: torch.device,
    report: Callable[[float], object],
) -> Improvement:
    """`seconds` is about how long two idle cores train. `report` is told the share done."""
    torch.manual_seed(0)
    card = model.card
    assert model.weights is not None
    base = nets.build(card.architecture or "", len(card.classes), card.size, card.off).eval()
    base.load_state_dict(load_file(model.weights))
    with tempfile.TemporaryDirectory(prefix="skytally-") as folder:
        report(0)
        dataset = prepare(projects, card, Path(folder))
        recipe, pools = _plan(dataset, card)
        student = nets.build(recipe.architecture, len(recipe.classes), card.size, card.off)
        student.inherit(base)
        _train(student.eval(), recipe, pools, seconds, device, report)
        answers = [n if name in dataset.subjects else -1 for n, name in enumerate(recipe.classes)]
        overruled = _mistaken_for(base, dataset)
        pair = Taught(base, student, answers, overruled)
        before, after = (_test(network, dataset, recipe, card) for network in (base, pair))
    report(1)
    classes = [_class_result(n, n not in card.class_names, before[n], after[n]) for n in after]
    taught = [result.name for result in classes if result.taught]
    if not taught:
        return Improvement(None, classes, dataset.remarks)
    teaching = Teaching(card.id, len(card.classes), dataset.classes, taught, overruled)
    new_card = _card(card, free_id(name or f"{card.id}-improved"), dataset, teaching, after)
    pair = Taught(base, student, teaching.answers(new_card.class_names), overruled)
    with new_model_folder(new_card.id) as draft:
        write_model(pair, new_card, draft)
    return Improvement(new_card.id, classes, dataset.remarks)


def _lengths(dataset: FinetuneDataset, names: Sequence[str]) -> np.ndarray:
    """Two rows: in the model's pixels, and in metres."""
    numbers = list(map(dataset.classes.index, names))
    return np.hstack(
        [
            picture.boxes[np.isin(picture.classes, numbers), 2] * np.array([[1], [resolution]])
            for picture, _, resolution in dataset.samples + dataset.held_out
        ]
    )


def _zoom_for(length: float, dataset: FinetuneDataset, card: Card) -> float:
    """That of the pass which finds an object of this many pixels."""
    factor = coarse_factor(card, max(sample.resolution for sample in dataset.samples))
    return 1 / factor if card.coarse_pass and length > LONGEST_COARSE_PIXELS * factor else 1


def _plan(dataset: FinetuneDataset, card: Card) -> tuple[Recipe, list[Pool]]:
    longest = np.quantile(_lengths(dataset, dataset.subjects)[0], 0.95)
    recipe = Recipe(
        id="student",
        architecture=card.architecture or "",
        resolution=card.resolution or 1.0,
        coarse_pass=card.coarse_pass,
        classes={
            name: ClassSpec(SHARES[(name in dataset.subjects) + (name not in card.class_names)])
            for name in dataset.classes
        },
        train=[Source("projects")],
        validation="",
        steps=MOST_STEPS,
        crop=64 * int(np.clip(np.ceil(2 * longest / 64), 2, 4)),
        learning_rate=LEARNING_RATE,
        frozen_share=1,
        imitate_share=0.3,  # with few examples, colour is too good a clue to blur
    )
    groups: dict[tuple[str, ...], list[Picture]] = defaultdict(list)
    for picture, labelled, _ in dataset.samples:
        groups[labelled].append(picture)
    kinds = [EXAMPLES, DECOYS]
    if (zoom := _zoom_for(longest / 0.7, dataset, card)) < 1:
        kinds.append(replace(EXAMPLES, zoom=(0.8 * zoom, 1.4 * zoom)))
    sources = [
        (replace(kind, share=kind.share * len(pictures), labelled=list(labelled)), pictures)
        for labelled, pictures in groups.items()
        for kind in kinds
        if any(dataset.classes[n] in labelled for p in pictures for n in p.classes[~p.difficult])
    ]
    return recipe, [Pool(source, recipe, pictures) for source, pictures in sources]


def _train(
    student: Detector,
    recipe: Recipe,
    pools: list[Pool],
    seconds: float,
    device: torch.device,
    report: Callable[[float], object],
) -> None:
    """Gives the student the mean weights of several short runs, which overfit in different ways."""
    rounds, steps = _schedule(recipe, seconds, device)
    recipe, weights = replace(recipe, steps=steps), student.state_dict()
    mean = {name: value * 0.0 for name, value in weights.items() if value.is_floating_point()}
    for number in range(rounds):
        batches = Batches(replace(recipe, seed=number), pools)
        with closing(Trainer(copy.deepcopy(student), recipe, device)) as trainer:
            for batch in feed(batches, range(steps), device):
                trainer.advance(batch)
                report((number + trainer.step / steps) / rounds)
        learnt = trainer.average.state_dict()
        for name, value in mean.items():
            value += learnt[name].cpu() / rounds
    student.load_state_dict(weights | mean)


def _schedule(recipe: Recipe, seconds: float, device: torch.device) -> tuple[int, int]:
    """How many runs there are, and the steps in each."""
    rounds = max(1, round(seconds / ROUND_SECONDS))
    pixels = seconds / rounds * PIXELS_PER_SECOND[device.type]
    steps = round(pixels / (recipe.batch * recipe.crop**2))
    return rounds, min(max(steps, FEWEST_STEPS), MOST_STEPS)


def _mistaken_for(base: Detector, dataset: FinetuneDataset) -> list[int]:
    """The classes that the model often sees where the analyst has put one of the subjects."""
    subjects = list(map(dataset.classes.index, dataset.subjects))
    mistakes, examples = np.zeros(base.class_count), 0
    for picture, _, _ in dataset.samples[:MOST_SEARCHED]:
        own = np.isin(picture.classes, subjects) & ~picture.difficult
        corners, scores, classes = detect(base, picture)
        boxes = (torch.from_numpy(each) for each in (picture.boxes[own], to_boxes(corners)))
        found, labels = within(*boxes).numpy().nonzero()
        is_wrong = (scores[found] >= NEARLY_SURE) & (classes[found] != picture.classes[own][labels])
        mistakes += np.bincount(classes[found[is_wrong]], minlength=base.class_count)
        examples += own.sum()
    return np.flatnonzero(mistakes > OFTEN * examples).tolist()


def _test(
    network: nn.Module, dataset: FinetuneDataset, recipe: Recipe, card: Card
) -> dict[str, ClassScore]:
    """Each subject, on the held-out ground that vouches for it, in the pass that would find it."""
    scores = {}
    for name in dataset.subjects:
        zoom = _zoom_for(np.median(_lengths(dataset, [name])[0]), dataset, card)
        samples = (sample for sample in dataset.held_out if name in sample.labelled)
        pictures = [dataclasses.replace(sample.picture, zoom=zoom) for sample in samples]
        scores[name] = validate(network, pictures, recipe)[name]
    return scores


def _class_result(name: str, is_new: bool, old: ClassScore, new: ClassScore) -> ClassResult:
    if is_new:
        return ClassResult(name, new.objects, None, new.ap50, new.ap50 >= USEFUL_AP)
    return ClassResult(name, new.objects, old.ap50, new.ap50, new.ap50 > old.ap50 + CLEAR_GAIN)


def _card(
    card: Card,
    model_id: str,
    dataset: FinetuneDataset,
    teaching: Teaching,
    scores: dict[str, ClassScore],
) -> Card:
    taught = teaching.classes
    entries = {entry.name: entry for entry in card.classes}
    for name in taught:
        metres = _lengths(dataset, [name])[1]
        entry, room = entries.get(name, ClassCard(name)), 1.2 if name in entries else 3
        shortest, longest = entry.length_m or (np.inf, 0)
        entries[name] = replace(
            entry,
            logit_per_octave=0,  # the threshold is chosen on the projects' own pixels
            threshold=round(float(np.clip(scores[name].best_threshold, *THRESHOLD_LIMITS)), 2),
            length_m=(
                min(shortest, round(float(metres.min()) / room, 2)),
                max(longest, round(float(metres.max()) * room, 2)),
            )
            if entry.length_m or name not in card.class_names
            else None,
        )
    return replace(
        card,
        id=model_id,
        summary=f"{card.id}, taught from your corrections: {', '.join(taught)}. Half as fast.",
        classes=list(entries.values()),
        teaching=teaching,
        scores={"your held-out ground": {name: round(scores[name].ap50, 3) for name in taught}},
        data=f"{card.data}; your projects",
    )
