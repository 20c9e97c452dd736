"""A recipe: the TOML file that says what to train, on what, and for how long."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from skytally.catalog.card import Enlargement, Match, Size, Tile
from skytally.errors import SkytallyError

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class ClassSpec(Struct, frozen=True, forbid_unknown_fields=True):
    share: Positive = 1.0
    typical_length_m: Positive | None = None
    length_m: tuple[float, Positive] | None = None
    coarsest_gsd: Positive | None = None
    threshold: Share | None = None
    logit_per_octave: Annotated[float, Meta(ge=-3, le=3)] = 0.0
    round: bool = False
    hugged: bool = False


class Paste(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    length_m: tuple[Positive, Positive]


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    folder: str
    share: Positive = 1.0
    labelled: list[str] | None = None
    upright: bool | None = None
    turn: bool | None = None
    mosaic: Share | None = None
    keep_colours: bool = False
    decoys: bool = False
    mine: list[str] = []
    zoom: tuple[Positive, Positive] | None = None
    length_px: tuple[Positive, Positive] | None = None
    enlarged_share: Share = 0.2
    paste: Paste | None = None
    background: bool = False


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    id: Annotated[str, Meta(pattern=r"^[\w.-]+$")]
    resolution: Positive
    classes: Annotated[dict[str, ClassSpec], Meta(min_length=1)]
    train: Annotated[list[Source], Meta(min_length=1)]
    validation: str
    steps: Count
    architecture: str = "general"
    size: Size = "compact"
    off: list[str] = []
    coarse_pass: bool = False
    max_enlargement: Enlargement | None = None
    tile: Tile | None = None
    match: Match = "rotated"
    assumed_gsd: Positive | None = None
    summary: str = ""
    credit: str = ""
    terms: str = ""
    imagenet: str | None = None
    weights: str | None = None
    batch: Annotated[int, Meta(ge=2, le=4096)] = 16
    crop: Annotated[int, Meta(ge=64, le=4096, multiple_of=32)] = 256
    showings: Annotated[int, Meta(ge=1, le=8)] = 1
    imitate_share: Share = 1
    shortest_px: Positive = 7
    optimiser: Literal["muon", "sgd"] = "muon"
    learning_rate: Positive = 0.002
    momentum: Share = 0.9
    weight_decay: Share = 0.0005
    decay_share: Share = 0.6
    frozen_share: Share = 0.3
    validate_every: Count = 1000
    seed: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        for source in self.train:
            named = {
                *(source.labelled or ()),
                *source.mine,
                *([source.paste.name] if source.paste else []),
            }
            if unknown := named - set(self.classes):
                raise ValueError(f"{source.folder} names {min(unknown)!r}, which is not a class")


def read_recipe(path: Path) -> Recipe:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Recipe)
    except OSError as error:
        raise SkytallyError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SkytallyError(f"{path} is not a valid recipe: {error}.") from error
