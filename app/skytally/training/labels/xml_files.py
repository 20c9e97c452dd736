"""Pascal VOC and HRSC2016: an XML file for each picture."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from skytally.errors import SkytallyError
from skytally.geo.boxes import to_corners
from skytally.training.labels.images import (
    IMAGE_SUFFIXES,
    Label,
    LabelledImage,
    blaming,
    by_name,
    files_in,
    labelled,
    numbers,
    picture_for,
    read_text,
    upright,
)


def read(root: Path, wanted: list[str] | None = None) -> list[LabelledImage]:
    """The XML files are under `Annotations`, or beside their pictures."""
    pictures = by_name(files_in(root, IMAGE_SUFFIXES), lambda path: path.stem)
    found = sorted(root.glob("[Aa]nnotations/**/[!.]*.xml")) or sorted(root.glob("[!.]*.xml"))
    # DIOR has rotated labels beside its upright ones, and GDAL leaves notes beside pictures.
    files = [p for p in found if "Oriented" not in p.parent.name and ".aux" not in p.suffixes]
    if wanted is not None:
        listed = by_name(files, lambda path: path.stem)
        if missing := [name for name in wanted if len(listed[name]) != 1]:
            raise SkytallyError(f"{root} needs exactly one XML file named {missing[0]}.")
        files = [listed[name][0] for name in wanted]
    return [labelled(picture_for(path, pictures[path.stem]), _labels(path)) for path in files]


def read_split(names: Path) -> list[LabelledImage]:
    root = next((p.parent for p in names.parents if p.name == "ImageSets"), None)
    if root is None:
        return []
    root = root / "FullDataSet" if (root / "FullDataSet").is_dir() else root  # as HRSC2016 has it
    lines = filter(None, map(str.strip, read_text(names).splitlines()))
    # A list for one class has a flag after each name.
    flags = r"\s+(-1|0|1)$" if "_" in names.stem else "$"
    return read(root, [re.sub(flags, "", line) for line in lines])


def _parse(path: Path) -> Element:
    """A tree whose elements know their lines."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag, {"line": str(parser.CurrentLineNumber)}
    )
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(path.read_bytes(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise SkytallyError(f"{path} is not valid XML: {error}.") from error
    return builder.close()


def _labels(path: Path) -> list[Label]:
    root, labels = _parse(path), []
    for element in (*root.findall("object"), *root.iter("HRSC_Object")):
        with blaming(path, int(element.attrib["line"])):
            labels.append(_voc_label(element) if element.tag == "object" else _hrsc_label(element))
    return labels


def _texts(element: Element, *tags: str) -> list[str]:
    texts = [element.findtext(tag, "").strip() for tag in tags]
    if "" in texts:
        raise ValueError(f"the object has no <{tags[texts.index('')]}>")
    return texts


def _is_difficult(element: Element) -> bool:
    return element.findtext("difficult", "").strip() == "1"


def _voc_label(element: Element) -> Label:
    sides = (f"bndbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax"))
    left, top, right, bottom = numbers(_texts(element, *sides))
    # VOC counts pixels from 1, and includes the last.
    points = upright(left - 1, top - 1, right - left + 1, bottom - top + 1)
    return Label(points, _texts(element, "name")[0], _is_difficult(element))


def _hrsc_label(element: Element) -> Label:
    box = numbers(_texts(element, *(f"mbox_{part}" for part in ("cx", "cy", "w", "h", "ang"))))
    return Label(to_corners(np.array([box])).ravel().tolist(), "ship", _is_difficult(element))
