"""A model's card: what it finds, at what scale, how well, and on what terms."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from skytally._util.files import written_aside
from skytally.errors import SkytallyError

CARD, GRAPH, WEIGHTS = "card.json", "model.onnx", "weights.safetensors"
HALF_GRAPH = "half.onnx"  # for accelerators: the network in float16, and its boxes in float32
FORMAT = 1

Metres = Annotated[float, Meta(gt=0, le=1e5)]
Share = Annotated[float, Meta(ge=0, le=1)]
Layout = Literal["skytally", "detect", "obb", "detect-nms", "obb-nms", "yolov5"]
Size = Literal["compact", "paper"]
Match = Literal["rotated", "upright", "centre", "point"]
Enlargement = Annotated[float, Meta(ge=1, le=3.9)]
Tile = Annotated[int, Meta(ge=128, le=1536, multiple_of=32)]


class ClassCard(Struct, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    threshold: Share = 0.3
    length_m: tuple[float, Metres] | None = None  # boxes outside this range are dropped
    coarsest_gsd: Metres | None = None
    # Added to a score's logit for each halving of a small object's length in the scene's pixels.
    logit_per_octave: Annotated[float, Meta(ge=-3, le=3)] = 0.0


class Teaching(Struct, frozen=True):
    """The model is a pair of networks, as in `nets.taught`."""

    base: str
    base_class_count: Annotated[int, Meta(ge=1, le=10_000)]
    student_classes: list[str] = field(name="pupil_classes")
    classes: list[str]  # those that the student answers for
    overruled: list[int]  # the base's classes that it mistook those for

    def answers(self, names: list[str]) -> list[int]:
        """For each of the student's classes, its place in `names`, or -1."""
        taught = set(self.classes) & set(names)
        return [names.index(name) if name in taught else -1 for name in self.student_classes]


class Card(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: Annotated[str, Meta(min_length=1)]
    summary: str = ""
    architecture: str | None = None  # its name in `nets`; None for other people's graphs
    size: Size = "compact"
    off: list[str] = []  # the architecture's switches that are off
    teaching: Teaching | None = None
    layout: Layout = "skytally"
    resolution: Metres | None = None
    assumed_gsd: Metres | None = None  # of labelled pictures that state none
    coarse_pass: bool = False
    max_enlargement: Enlargement | None = None  # coarser scenes are searched at a coarser scale
    tile: Tile | None = None  # a network that pools over its input needs tiles like its crops
    soft_nms: bool = False
    classes: Annotated[list[ClassCard], Meta(min_length=1, max_length=10_000)]
    scores: dict[str, dict[str, float]] = {}  # data set, then class, then AP50
    data: str = ""
    credit: str = ""
    terms: str = ""
    input_mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    input_std: tuple[float, float, float] = (1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        if len(set(self.class_names)) < len(self.classes):
            raise ValueError("two classes have the same name")
        if not min(self.input_std) > 0:
            raise ValueError("the standard deviation of the input must be positive")

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @property
    def thresholds(self) -> dict[str, float]:
        return {entry.name: entry.threshold for entry in self.classes}

    def facts(self) -> dict[str, str]:
        """The card in a few lines, for people."""
        means = (
            f"{sum(s.values()) / len(s):.2f} on {data}" for data, s in self.scores.items() if s
        )
        lines = {
            "Finds": ", ".join(self.class_names),
            "Works at": f"{self.resolution:g} m a pixel" if self.resolution else "",
            "mAP50": ", ".join(means),
            "Terms": self.terms,
        }
        return {label: text for label, text in lines.items() if text}


def read_card(path: Path) -> Card:
    try:
        card = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Card)
    except OSError as error:
        raise SkytallyError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise SkytallyError(f"{path} is not a valid model card: {error}.") from error
    if card.format > FORMAT:
        raise SkytallyError(f"{path} was written by a newer Skytally. Upgrade to use this model.")
    return card


def write_card(card: Card, path: Path) -> None:
    with written_aside(path) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
