"""KML for Google Earth, with a colour for each class."""

import html
import json
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import shapely

from skytally.vector import baseline
from skytally.vector.feature_table import MapFeatures
from skytally.vector.markup import xml_text

_TYPES = {"i": "int", "f": "double", "O": "string"}


def _style(index: int, colour: str) -> str:
    abgr = f"<color>ff{colour[5:7]}{colour[3:5]}{colour[1:3]}</color>"
    # The default balloon shows every field as HTML. Ours shows only the escaped description.
    return (
        f'<Style id="class{index}"><IconStyle>{abgr}</IconStyle>'
        f"<LineStyle>{abgr}<width>2</width></LineStyle><PolyStyle><fill>0</fill></PolyStyle>"
        "<BalloonStyle><text>$[description]</text></BalloonStyle></Style>\n"
    )


def _geometry(shape: shapely.Geometry) -> str:
    if isinstance(shape, shapely.MultiPolygon):
        return f"<MultiGeometry>{''.join(map(_geometry, shape.geoms))}</MultiGeometry>"
    text = " ".join(f"{x:.9f},{y:.9f}" for x, y in shapely.get_coordinates(shape).tolist())
    coordinates = f"<coordinates>{text}</coordinates>"
    if isinstance(shape, shapely.Point):
        return f"<Point>{coordinates}</Point>"
    ring = f"<LinearRing>{coordinates}</LinearRing>"
    return f"<Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"


def write_kml(features: MapFeatures, path: Path) -> None:
    styles = {name: index for index, name in enumerate(features.colours)}
    schema = "".join(
        f'<SimpleField name="{name}" type="{_TYPES[column.dtype.kind]}"/>'
        for name, column in features.fields.items()
    )
    with path.open("w", encoding="utf-8") as file:
        file.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">'
        )
        file.write(
            f"<Document><description>{xml_text(html.escape(json.dumps(features.provenance)))}</description>\n"
        )
        file.writelines(
            _style(index, colour) for index, colour in enumerate(features.colours.values())
        )
        file.write(
            f'<Schema name="objects" id="objects">{schema}</Schema><Folder><name>objects</name>\n'
        )
        columns = (column.tolist() for column in features.fields.values())
        for shape, *values in zip(features.shapes(), *columns, strict=True):
            # `value == value` leaves out NaN.
            row = {
                n: value
                for n, value in zip(features.fields, values, strict=True)
                if value == value and value is not None
            }
            texts = {
                name: xml_text(value) if isinstance(value, str) else str(value)
                for name, value in row.items()
            }
            shown = (f"{name}: {text}" for name, text in texts.items() if name != baseline.FIELD)
            balloon = xml_text("<br>".join(shown))
            data = "".join(
                f'<SimpleData name="{name}">{text}</SimpleData>' for name, text in texts.items()
            )
            file.write(
                f"<Placemark><name>{row['id']}</name><description>{balloon}</description>"
                f"<styleUrl>#class{styles[row[features.coloured_by]]}</styleUrl>"
                f'<ExtendedData><SchemaData schemaUrl="#objects">{data}</SchemaData></ExtendedData>'
                f"{_geometry(shape)}</Placemark>\n"
            )
        file.write("</Folder></Document></kml>\n")


def read_provenance(path: Path) -> Any:
    with path.open("rb") as file:
        _, first = next(ET.iterparse(file))
    return json.loads(html.unescape(first.text or ""))
