"""The day on which a scene was taken, as ISO 8601 text: `2020`, `2020-05` or `2020-05-01`."""

import datetime
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rasterio.io import DatasetReader

from skytally.errors import SkytallyError
from skytally.raster.dataset import Handles
from skytally.raster.sources import find_sidecar

_FIRST_YEAR = 1930
_FIRST_YEAR_IN_NAME = 1980  # a lower number is likelier a tile's than a year
_LONGEST_SIDECAR = 2**22

# Without case or punctuation. TIFFTAG_DATETIME and its like say when the file was written.
_TAGS = (
    *("acquisitiondatetime", "acquisitiondate", "acquisitiontime", "acquired", "dateacquired"),
    *("capturedate", "collectiondate", "flightdate", "imagingdate", "sensingtime"),
    *("productstarttime", "nitfidatim", "exifdatetimeoriginal"),
)
_IN_SIDECAR = re.compile(
    r"\b(?:acquired|acquisitionDate(?:Time)?|(?:start_)?datetime|IMAGING_DATE|firstLineTime"
    r"""|earliestAcqTime|DATE_ACQUIRED|SENSING_TIME)["\s]*[:=>]["\s]*([\d-]{10})""",
    re.IGNORECASE,
)
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_IN_NAME = re.compile(
    r"(?<!\d)(\d{4})([-_.]?)(\d\d)\2(\d\d)(?!\d)|(?<!\d)(\d{4})()(\d\d)(\d\d)\d{6,7}(?!\d)"
)
_MAXAR_NAME = re.compile(rf"(\d\d)({'|'.join(_MONTHS)})(\d\d)\d{{6}}-")
# What comes before the number of a tile, a photograph or a coordinate.
_NUMBERED = re.compile(
    r"(?<![a-z])((tiles?|img|dji|dsc|frame|chip|patch|part|id|no|row|col)[\W_]?|[a-z])$"
)
_MONTH_NAMES = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_NO_YEARS = ("1000", "1900", "2100", "3000")


def parse_date(text: str) -> str:
    """A year, a month or a day as the user types it."""
    found = re.fullmatch(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?|(\d\d)(\d\d))?", text.strip(), re.ASCII)
    parts = [part for part in found.groups() if part] if found else []
    with suppress(ValueError):
        if parts and datetime.date(*map(int, [*parts, 1, 1][:3])).year >= _FIRST_YEAR:
            return "-".join(parts)
    raise SkytallyError(f"{text!r} is not a date. Write it as 2024-05-01, 2024-05 or 2024.")


def scene_date(path: Path) -> str | None:
    """From the scene's metadata, else from its name if that leaves no doubt."""
    handles = Handles(path)
    try:
        with handles.borrow() as dataset:
            return read_date(dataset, path)
    finally:
        handles.close()


def read_date(dataset: DatasetReader, path: Path) -> str | None:
    return _tagged(dataset) or _in_sidecar(path) or _named(path)


def date_in_name(name: str) -> str | None:
    """None if the name holds several dates, or a number that may as well be a tile's."""
    if maxar := _MAXAR_NAME.match(name):
        return _day(f"20{maxar[1]}", str(_MONTHS.index(maxar[2]) + 1), maxar[3])
    found = ([part for part in match if part.isdigit()] for match in _IN_NAME.findall(name))
    days = list(dict.fromkeys(filter(None, (_day(*parts) for parts in found))))
    if days:
        # NAIP adds the day of delivery after the day of the flight.
        return days[0] if len(days) == 1 or re.match(r"m_\d{7}_[ns][ew]_", name) else None
    years = set(_years(name))
    if len(years) != 1:
        return None
    year = years.pop()
    months = set(_months(name.lower(), year))
    return f"{year}-{months.pop():02}" if len(months) == 1 else year


def _months(name: str, year: str) -> Iterator[int]:
    """After an underscore, as in `2020_05`, a number may as well be a tile's."""
    yield from map(int, re.findall(rf"{year}-(0[1-9]|1[0-2])(?!-?\d)", name))
    for number, month in enumerate(_MONTH_NAMES, start=1):
        if re.search(rf"(?<![a-z]){month}[\W_]?{year}|{year}[\W_]?{month}(?![a-z])", name):
            yield number


def _years(name: str) -> Iterator[str]:
    numbers = list(re.finditer(r"\d+(?:\.\d{3,})?(?:x|px|k?m\b)?", name.lower()))
    # One of several long numbers is a coordinate. So is 2000 beside a zero, as in an offset.
    if sum(bool(re.match(r"[1-9]\d{3}|\d+\.", number[0])) for number in numbers) > 1:
        return
    has_zero = any(not number[0].strip("0") for number in numbers)
    for number in numbers:
        word = number[0]
        if not (word.isdigit() and len(word) == 4) or (has_zero and word == "2000"):
            continue
        is_numbered = _NUMBERED.search(name.lower()[: number.start()])
        if not is_numbered and _FIRST_YEAR_IN_NAME <= int(word) <= _next_year():
            yield word


def _named(path: Path) -> str | None:
    """The files beside it tell tile 2019 of a series from a year, and tile 12 from a month."""
    date = date_in_name(path.stem)
    if date is None or len(date) > len("2020-05"):
        return date

    def has_sibling(part: str, others: Iterable[str]) -> bool:
        names = {path.name.replace(part, other) for other in others} - {path.name}
        return any(path.with_name(name).exists() for name in names)

    year = date[:4]
    if has_sibling(year, _NO_YEARS):
        return None
    return year if date != year and has_sibling(date, [f"{year}-00", f"{year}-13"]) else date


def _tagged(dataset: DatasetReader) -> str | None:
    """GDAL reads most vendors' sidecars into the IMAGERY domain."""
    tags = {
        re.sub("[^a-z]", "", key.lower()): value.strip()
        for domain in ("EXIF", None, "IMAGERY")
        for key, value in dataset.tags(ns=domain).items()
    }
    for text in filter(None, map(tags.get, _TAGS)):
        if old_nitf := re.fullmatch(rf"(\d\d)\d{{6}}Z({'|'.join(_MONTHS)})(\d\d)", text):
            century = "19" if old_nitf[3] >= "60" else "20"
            text = f"{century}{old_nitf[3]}{_MONTHS.index(old_nitf[2]) + 1:02}{old_nitf[1]}"
        found = re.match(r"(\d{4})[-:/]?(\d\d)[-:/]?(\d\d)", text)
        # GDAL gives the start of Unix time for a date that it cannot parse.
        if found and (day := _day(*found.groups())) and day != "1970-01-01":
            return day
    return None


def _in_sidecar(path: Path) -> str | None:
    """A STAC item or a vendor's file of the same name, or Planet's of the same item."""
    item = re.split(r"_(?:[13][ABC]_)?(?:Analytic|Visual|ortho|pansharpened)", path.stem)[0]
    stems = dict.fromkeys([path.stem, f"{path.stem}_metadata", f"{item}_metadata"])
    for stem in stems:
        for suffix in (".json", ".xml"):
            if sidecar := find_sidecar(path.with_name(f"{stem}{suffix}"), suffix):
                with suppress(OSError), sidecar.open(encoding="utf-8", errors="replace") as file:
                    texts = _IN_SIDECAR.findall(file.read(_LONGEST_SIDECAR))
                    days = {_day(text[:4], text[5:7], text[8:]) for text in texts}
                    if len(days) == 1 and None not in days:
                        return days.pop()
    return None


def _next_year() -> int:
    return datetime.date.today().year + 1


def _day(year: str, month: str, day: str) -> str | None:
    with suppress(ValueError):
        date = datetime.date(int(year), int(month), int(day))
        if _FIRST_YEAR <= date.year <= _next_year():
            return date.isoformat()
    return None
