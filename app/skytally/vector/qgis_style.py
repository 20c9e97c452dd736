"""The style that QGIS loads by itself from beside a layer: one colour for each class."""

import json
import xml.etree.ElementTree as ET
import zlib
from pathlib import Path
from typing import Any

from skytally.vector.feature_table import MapFeatures
from skytally.vector.markup import xml_text


def _symbol(index: int, colour: str, points: bool) -> str:
    rgba = ",".join(str(int(colour[start : start + 2], 16)) for start in (1, 3, 5)) + ",255"
    if points:
        kind = "marker"
        layer = "SimpleMarker"
        options = {"name": "circle", "color": rgba, "size": "2"}
    else:
        kind, layer = "fill", "SimpleFill"
        options = {"style": "no", "outline_color": rgba, "outline_width": "0.5"}
    listed = "".join(f'<Option type="QString" name="{k}" value="{v}"/>' for k, v in options.items())
    return (
        f'<symbol name="{index}" type="{kind}" alpha="1"><layer class="{layer}" enabled="1">'
        f'<Option type="Map">{listed}</Option></layer></symbol>\n'
    )


def _signed(body: bytes) -> bytes:
    return body + b"<!-- skytally %08x -->\n" % zlib.crc32(body)


def is_edited(path: Path) -> bool:
    """Whether there is a style that is not exactly as we wrote it."""
    if not path.exists():
        return False
    text = path.read_bytes()
    return text != _signed(text.rpartition(b"<!--")[0])


def write_style(features: MapFeatures, path: Path) -> None:
    categories = "".join(
        f'<category symbol="{index}" value="{name}" label="{name}" render="true"/>\n'
        for index, name in enumerate(map(xml_text, features.colours))
    )
    symbols = "".join(
        _symbol(i, colour, features.points) for i, colour in enumerate(features.colours.values())
    )
    # A shapefile has no other room for how it was made.
    provenance = xml_text(json.dumps(features.provenance))
    record = f'<Option type="QString" name="skytally" value="{provenance}"/>'
    text = (
        '<qgis version="3.28" styleCategories="Symbology|CustomProperties">\n'
        f'<renderer-v2 type="categorizedSymbol" attr="{features.coloured_by}">\n'
        f"<categories>\n{categories}</categories>\n<symbols>\n{symbols}</symbols>\n</renderer-v2>\n"
        f'<customproperties><Option type="Map">{record}</Option></customproperties>\n</qgis>\n'
    )
    path.write_bytes(_signed(text.encode()))


def read_provenance(export: Path) -> Any:
    """From the style beside it, unless that was edited, and so may tell of an older export."""
    style = export.with_suffix(".qml")
    record = None if is_edited(style) else ET.parse(style).find(".//Option[@name='skytally']")
    return None if record is None else json.loads(record.attrib["value"])
