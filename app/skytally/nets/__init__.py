"""The networks, in torch. `build` makes one by the name that recipes and cards use."""

from skytally.errors import SkytallyError
from skytally.nets.detector import Detector
from skytally.nets.general import General

ARCHITECTURES: dict[str, type[Detector]] = {"general": General}


def build(architecture: str, class_count: int) -> Detector:
    if architecture not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise SkytallyError(f"There is no architecture {architecture!r}. Choose from: {known}.")
    return ARCHITECTURES[architecture](class_count)
