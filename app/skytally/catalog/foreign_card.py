"""Works out the card of somebody else's ONNX detector from its shapes and its metadata."""

import ast
import json
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnxruntime

from skytally._util.onnx_session import first_line, open_session
from skytally.catalog.card import Card, Layout
from skytally.errors import SkytallyError

DEFAULT_SIDE = 640
DEFAULT_THRESHOLD = 0.25
MAX_SIDE = 8192
MAX_METADATA = 1_000_000


def _field(session: onnxruntime.InferenceSession, key: str, default: Any = None) -> Any:
    """Ultralytics writes Python literals; Deepness and GeoDeep write JSON."""
    text = session.get_modelmeta().custom_metadata_map.get(key)
    if text is None:
        return default
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return parse(text[:MAX_METADATA])
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return text


def input_spec(session: onnxruntime.InferenceSession) -> tuple[str, tuple[int, ...], type]:
    """The input's name, its shape with every symbolic size settled, and its type."""
    inputs = session.get_inputs()
    types = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
    sizes = [size if isinstance(size, int) else None for size in inputs[0].shape] if inputs else []
    if (
        len(inputs) != 1
        or len(sizes) != 4
        or sizes[1] not in (3, None)
        or inputs[0].type not in types
    ):
        found = ", ".join(f"{entry.type} {entry.shape}" for entry in inputs)
        raise ValueError(f"it takes {found}, not one float image of shape (B, 3, H, W)")
    stated = _field(session, "imgsz", DEFAULT_SIDE)
    height, width = msgspec.convert(
        [stated] * 2 if isinstance(stated, int) else stated, tuple[int, int]
    )
    shape = (sizes[0] or 1, 3, sizes[2] or height, sizes[3] or width)
    if shape[0] > 64 or not 64 <= min(shape[2:]) <= max(shape[2:]) <= MAX_SIDE:
        raise ValueError(f"its input {shape} is outside 64 to {MAX_SIDE} pixels and 64 images")
    return inputs[0].name, shape, types[inputs[0].type]


def describe(graph: Path) -> Card:
    session = open_session(graph)
    try:
        name, shape, dtype = input_spec(session)
        try:
            output = session.run(None, {name: np.full(shape, 0.45, dtype)})[0]
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise ValueError(f"it fails to run ({first_line(error)})") from error
        names = _class_names(session)
        layout, class_count = _layout(session, np.shape(output), len(names))
        threshold = _field(session, "det_conf", DEFAULT_THRESHOLD)
        centimetres = msgspec.convert(_field(session, "resolution"), float | None)
        fields = {
            "id": graph.stem,
            "summary": f"An ONNX detector from {graph.name}",
            "layout": layout,
            "resolution": None if centimetres is None else centimetres / 100,
            "classes": [
                {"name": name, "threshold": threshold}
                for name in names or [f"class-{index}" for index in range(class_count)]
            ],
            "terms": str(_field(session, "license", "")),
            "input_mean": _field(session, "standardization_mean", (0, 0, 0)),
            "input_std": _field(session, "standardization_std", (1, 1, 1)),
        }
        return msgspec.convert(fields, Card)
    except (ValueError, msgspec.ValidationError) as error:
        raise SkytallyError(f"{graph} is not a detector that Skytally can use: {error}.") from error


def _class_names(session: onnxruntime.InferenceSession) -> list[str]:
    stated = _field(session, "names") or _field(session, "class_names") or []
    if isinstance(stated, dict):
        by_index = {str(index): name for index, name in stated.items()}
        stated = [by_index.get(str(index)) for index in range(len(by_index))]
    if not isinstance(stated, list | tuple) or not all(isinstance(n, str | int) for n in stated):
        raise ValueError("its class names are not a list, nor numbered from 0")
    return [str(name) for name in stated]


def _layout(
    session: onnxruntime.InferenceSession, shape: tuple[int, ...], named: int
) -> tuple[Layout, int]:
    """The layout and the number of classes. Metadata can be wrong, so the shape decides."""
    task = _field(session, "task")
    if len(shape) == 3 and task in (None, "detect", "obb"):
        _, rows, columns = shape
        args = _field(session, "args")
        final = _field(session, "end2end") is True or (isinstance(args, dict) and args.get("nms"))
        # A raw head has thousands of rows, three for each cell; `max_det` is a few hundred.
        if columns in (6, 7) and (final or rows <= 1000 or (named and columns != 5 + named)):
            if not named:
                raise ValueError(f"its output {shape} holds class numbers, but it names no classes")
            return "detect-nms" if columns == 6 else "obb-nms", named
        if 4 < rows < columns:
            rotated = (
                rows == 5 + named
                if named
                else "obb" in f"{task}{_field(session, 'det_type')}".lower()
            )
            if not named or rows == 4 + rotated + named:
                return "obb" if rotated else "detect", rows - 4 - rotated
        elif 5 < columns < rows and named in (0, columns - 5):
            return "yolov5", columns - 5
    kind = f"{task} " if task else ""
    classes = f" with {named} class names" if named else ""
    raise ValueError(f"its {kind}output of shape {shape}{classes} is no known layout")
