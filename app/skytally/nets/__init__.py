"""The networks, in torch. `build` makes one by the name that recipes and cards use."""

from collections.abc import Collection
from functools import partial

from skytally.catalog.card import Card, Size
from skytally.errors import SkytallyError
from skytally.nets.amdssd import Amdssd
from skytally.nets.cbca_yolo import CbcaYolo
from skytally.nets.detector import Detector
from skytally.nets.dy_yolo import DyYolo
from skytally.nets.foveasdet import FoveaSDet
from skytally.nets.general import General
from skytally.nets.r_yolov4 import RYolov4
from skytally.nets.taught import Taught

ARCHITECTURES: dict[str, type[Detector]] = {
    "general": General,
    "cbca-yolo": CbcaYolo,
    "amdssd": Amdssd,
    "r-yolov4": RYolov4,
    "dy-yolo": DyYolo,
    "foveasdet": FoveaSDet,
}


def build(
    architecture: str, class_count: int, size: Size = "compact", off: Collection[str] = ()
) -> Detector:
    if architecture not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise SkytallyError(f"There is no architecture {architecture!r}. Choose from: {known}.")
    kind = ARCHITECTURES[architecture]
    if unknown := set(off) - set(kind.SWITCHES):
        known = ", ".join(kind.SWITCHES) or "none"
        raise SkytallyError(f"{architecture} has no switch {min(unknown)!r}. It has: {known}.")
    return kind(class_count, size, off)


def for_card(card: Card) -> Detector | Taught:
    """The network that a model's weights fit."""
    make = partial(build, card.architecture or "", size=card.size, off=card.off)
    if (teaching := card.teaching) is None:
        return make(len(card.classes))
    base, student = make(teaching.base_class_count), make(len(teaching.student_classes))
    return Taught(base, student, teaching.answers(card.class_names), teaching.overruled)
