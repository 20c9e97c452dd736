"""Which bands are red, green and blue."""

from collections.abc import Sequence
from typing import NamedTuple

from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from skytally.errors import SkytallyError
from skytally.raster.wavelengths import BLUE, GREEN, RED, stated_wavelengths, tagged_wavelengths

_COLOURS = (RED, GREEN, BLUE)
_LONGEST_VISIBLE = 700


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

    known = _known_wavelengths(dataset)
    visible = {band: nm for band, nm in known.items() if nm <= _LONGEST_VISIBLE}
    unknown = [band for band in dataset.indexes if band not in known]
    # GDAL tags any fourth 8-bit band as alpha, so it may be a colour if the first is infrared.
    is_alpha = dataset.colorinterp[-1] == ColorInterp.alpha and dataset.count in unknown
    if is_alpha and (not known or len(unknown) == 1):
        unknown.pop()
    if len(visible) < 3 <= len(visible) + len(unknown):
        return Bands(_guess(visible, unknown, dataset.dtypes[0]), guessed=True)
    if len(visible) < 2:
        return Bands(([*visible, *unknown, 1][0],))
    # The nearest visible band stands in for a colour that is missing. Infrared never does.
    return Bands(tuple(_nearest(visible, colour) for colour in _COLOURS))


def _known_wavelengths(dataset: DatasetReader) -> dict[int, float]:
    stated, tagged = stated_wavelengths(dataset), tagged_wavelengths(dataset)
    pairs = list(zip(stated, tagged, strict=True))
    # Colour tags are often GDAL's default, so one that is contradicted discredits them all.
    if not any(said and tag and abs(said - tag) > 40 for said, tag in pairs):
        stated = [said or tag for said, tag in pairs]
    return {band: nm for band, nm in enumerate(stated, 1) if nm}


def _nearest(bands: dict[int, float], colour: float) -> int:
    return min(bands, key=lambda band: abs(bands[band] - colour))


def _guess(visible: dict[int, float], unknown: list[int], dtype: str) -> tuple[int, ...]:
    bands = sorted([*visible, *unknown])
    if len(bands) == 8:  # WorldView: coastal, blue, green, yellow, red, ...
        usual = [bands[4], bands[2], bands[1]]
    elif len(bands) == 3 or dtype == "uint8":  # aerial products: R, G, B, NIR
        usual = bands[:3]
    else:  # satellite products: B, G, R, NIR
        usual = bands[2::-1]
    named = {min(_COLOURS, key=lambda c: abs(c - nm)): band for band, nm in visible.items()}
    spare = (band for band in [*usual, *bands] if band not in named.values())
    return tuple(named.get(colour) or next(spare) for colour in _COLOURS)
