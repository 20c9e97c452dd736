"""Which bands are red, green and blue."""

from collections.abc import Sequence
from typing import NamedTuple

from rasterio.io import DatasetReader

from skytally.errors import SkytallyError

_COLOURS = ("red", "green", "blue")


class Bands(NamedTuple):
    """Band numbers from 1: three for colour, or one for grey or a palette."""

    indexes: tuple[int, ...]
    guessed: bool = False

    @property
    def remark(self) -> str | None:
        guess = f"Its bands are not tagged; {self} are taken as red, green and blue."
        return guess if self.guessed else None

    def __str__(self) -> str:
        return ",".join(map(str, self.indexes))


def choose_bands(dataset: DatasetReader, wanted: Sequence[int] | None) -> Bands:
    if wanted is not None:
        if len(wanted) not in (1, 3) or not all(1 <= band <= dataset.count for band in wanted):
            raise SkytallyError(
                f"Give one band or three, each from 1 to {dataset.count}, for {dataset.name}."
            )
        return Bands(tuple(wanted))

    tags = [interpretation.name for interpretation in dataset.colorinterp]
    # Descriptions come first: GDAL tags the first three 8-bit bands R, G, B unasked.
    for names in ([(text or "").strip().lower() for text in dataset.descriptions], tags):
        if all(colour in names for colour in _COLOURS):
            return Bands(tuple(names.index(colour) + 1 for colour in _COLOURS))

    count = dataset.count - (tags[-1] == "alpha")
    if count < 3:
        return Bands((1,))
    if count == 8:  # WorldView: coastal, blue, green, yellow, red, ...
        return Bands((5, 3, 2), guessed=True)
    if count == 3 or dataset.dtypes[0] == "uint8":  # aerial products: R, G, B, NIR
        return Bands((1, 2, 3), guessed=True)
    return Bands((3, 2, 1), guessed=True)  # satellite products: B, G, R, NIR
