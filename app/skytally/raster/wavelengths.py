"""What a file, or its vendor's metadata, says of the wavelength of each band. All are in nm."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from rasterio.io import DatasetReader

Wavelengths = list[float | None]

BLUE, GREEN, RED = 480.0, 550.0, 660.0
_COASTAL, _PAN, _YELLOW, _RED_EDGE, _NIR, _SWIR = 430.0, 590.0, 605.0, 720.0, 830.0, 1600.0

# The first that matches counts, so "red edge" and "near infrared" come before "red".
_NAMES = {
    r"swir|mwir|lwir|tir|thermal": _SWIR,
    r"nir|infra ?red|ir|otherir|^n( \d)?$": _NIR,
    r"red ?edge|^re$": _RED_EDGE,
    r"coastal|deep ?blue|^(c|db)$": _COASTAL,
    r"yellow|^y$": _YELLOW,
    r"green i": 530.0,
    r"pan|panchromatic|^p$": _PAN,
    r"red|^r$": RED,
    r"green|^g$": GREEN,
    r"blue|^b$": BLUE,
}
_AIRBUS = {0: BLUE, 1: GREEN, 2: RED, 3: _NIR}
_SENTINEL = {1: _COASTAL, 2: BLUE, 3: GREEN, 4: RED} | dict.fromkeys(range(5, 13), _NIR)
_MAXAR_ORDER = ("P", "C", "B", "G", "Y", "R", "RE", "N", "N2")
_PLANET = {
    4: ("blue", "green", "red", "nir"),
    5: ("blue", "green", "red", "red edge", "nir"),
    8: ("coastal", "blue", "green i", "green", "yellow", "red", "red edge", "nir"),
}
_WAVELENGTH_KEYS = ("central_wavelength_um", "wavelength", "central_wavelength", "nitf_isubcat")


def stated_wavelengths(dataset: DatasetReader) -> Wavelengths:
    """From the first source that says anything. None for a band that it says nothing of."""
    for source in (_described, _measured, _dimap, _maxar, _planet):
        found = source(dataset)
        if len(found) == dataset.count and any(found):
            return found
    return [None] * dataset.count


def tagged_wavelengths(dataset: DatasetReader) -> Wavelengths:
    """By colour interpretation, which GDAL sets to red, green and blue for 8-bit bands unasked."""
    return _from_names(tag.name for tag in dataset.colorinterp)


def _from_names(names: Iterable[str]) -> Wavelengths:
    words = [" ".join(re.findall(r"[a-z]+|\d+", name.lower())) for name in names]
    found = list(map(_from_name, words))
    codes = [re.fullmatch(r"(?:sr )?b (\d+)(?: a)?", text) for text in words]
    numbers = [int(code[1]) for code in codes if code]
    # B1, B2, B3 and so on in order are only the bands' numbers.
    if len(numbers) < len(words) or numbers == list(range(1, len(words) + 1)):
        return found
    return list(map((_AIRBUS if 0 in numbers else _SENTINEL).get, numbers))


@lru_cache(maxsize=256)
def _from_name(words: str) -> float | None:
    return next((nm for name, nm in _NAMES.items() if re.search(rf"\b({name})\b", words)), None)


def _described(dataset: DatasetReader) -> Wavelengths:
    return _from_names(text or "" for text in dataset.descriptions)


def _measured(dataset: DatasetReader) -> Wavelengths:
    found: Wavelengths = []
    for band, description in enumerate(dataset.descriptions, 1):
        tags = dataset.tags(band) | dataset.tags(band, ns="IMAGERY")
        texts = [text for key, text in tags.items() if key.lower() in _WAVELENGTH_KEYS]
        texts += re.findall(r"([\d.]+) ?(?:nm|[uµ]m|nanomet|micromet)", description or "", re.I)
        number = re.search(r"\d*\.?\d+", " ".join(texts))
        value = float(number[0]) if number else 0
        found.append((value * 1000 if value < 100 else value) or None)
    return found


def _dimap(dataset: DatasetReader) -> Wavelengths:
    """Pléiades and SPOT files hold their bands in the order in which they are to be displayed."""
    metadata, name = dataset.tags(ns="IMD"), Path(dataset.name).name
    # Pléiades Neo lists the bands of each file beside its name.
    own = set(next((key for key, value in metadata.items() if value == name), "").split("."))
    names = []
    for channel in ("RED", "GREEN", "BLUE", "ALPHA")[: dataset.count]:
        keys = [key for key in metadata if key.endswith(f"Band_Display_Order.{channel}_CHANNEL")]
        nearest = max(keys, key=lambda key: len(own.intersection(key.split("."))), default="")
        names.append(metadata.get(nearest, ""))
    return [
        _AIRBUS.get(int(name[1])) if re.fullmatch(r"B\d", name) else named
        for name, named in zip(names, _from_names(names), strict=True)
    ]


def _maxar(dataset: DatasetReader) -> Wavelengths:
    """An .IMD file spells out the order, as in RGB or NRG, or else the bands go by wavelength."""
    metadata = dataset.tags(ns="IMD")
    product = metadata.get("bandId", "").strip('"')
    if re.fullmatch("[RGBN]+", product):
        return _from_names(product)
    groups = {key.partition(".")[0] for key in metadata}
    return _from_names(band for band in _MAXAR_ORDER if f"BAND_{band}" in groups)


def _planet(dataset: DatasetReader) -> Wavelengths:
    """Planet names its multispectral products in the file's name."""
    is_planet = "_AnalyticMS" in Path(dataset.name).name
    return _from_names(_PLANET.get(dataset.count, ()) if is_planet else ())
