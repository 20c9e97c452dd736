"""Whatever is done to a file that we read ourselves, it is read or gets a one-line error."""

import json
import random
import re

import pytest

import onnx_graphs
from skytally import Project, SkytallyError
from skytally._util.folders import BUNDLED_MODELS
from skytally.catalog.card import read_card
from skytally.catalog.models import find_model
from skytally.training.labels import read_labels
from skytally.training.recipe import read_recipe
from synthetic import paint, record, save

TOKENS = [
    b"",
    b"-1",
    b"0",
    b"nan",
    b"inf",
    b"1e999",
    b"null",
    b"None",
    b"true",
    b'""',
    b"[]",
    b"{}",
    b"[" * 3000,
    b"9" * 5000,
    b"\xff\xfe",
    b"\x00",
    b"\n",
    b"1,5",
    b"(1,)",
    b"{1, 2}",
    b"1j",
]


def mutate(data, rng):
    parts = re.findall(rb"[\w.]+|.", data, re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        parts[rng.randrange(len(parts))] = rng.choice([rng.choice(TOKENS), rng.choice(parts)])
    return b"".join(parts[: rng.randrange(len(parts))] if rng.random() < 0.1 else parts)


def refusals(attempt, trials):
    rng, messages = random.Random(0), []
    for _ in range(trials):
        try:
            attempt(rng)
        except SkytallyError as error:
            messages.append(str(error))
    assert 0 < len(messages) < trials
    assert all("\n" not in message and len(message) < 600 for message in messages)
    return messages


@pytest.mark.parametrize(("name", "read"), [("card.json", read_card), ("recipe.toml", read_recipe)])
def test_cards_and_recipes(tmp_path, name, read):
    original = (BUNDLED_MODELS / "general" / name).read_bytes()

    def attempt(rng):
        (tmp_path / name).write_bytes(mutate(original, rng))
        read(tmp_path / name)

    assert all(name in message for message in refusals(attempt, 1500))


def test_labels(tmp_path):
    for folder in ("images", "labelTxt"):
        (tmp_path / folder).mkdir()
    (tmp_path / "images" / "a.png").touch()

    def attempt(rng):
        (tmp_path / "labelTxt" / "a.txt").write_bytes(
            mutate(b"gsd:0.3\n1 2 9 2 9 6 1 6 ship 0\n1 2 9 2 9 6 1 6 plane 1\n", rng)
        )
        read_labels(tmp_path)

    assert all("a.txt" in message for message in refusals(attempt, 1000))


def test_an_export_that_comes_back(tmp_path):
    project = Project.create(save(tmp_path / "a.tif", paint(200, 200)))
    record(project, [(40 + 50 * i, 60, 40, 10, 0) for i in range(3)], [0.9, 0.8, 0.7])
    project.export(tmp_path / "a.csv")
    original = (tmp_path / "a.csv").read_bytes()

    def attempt(rng):
        (tmp_path / "a.csv").write_bytes(mutate(original, rng))
        if project.import_boxes(tmp_path / "a.csv", absent="reject"):
            assert project.undo()

    assert all("a.csv" in message for message in refusals(attempt, 150))


def test_onnx_metadata(tmp_path):
    fields = {
        "imgsz": [256, 256],
        "resolution": 30,
        "det_conf": 0.3,
        "standardization_std": [1, 1, 1],
        "args": {"nms": False},
    }
    original = (
        onnx_graphs.NAMES
        | {"task": "obb"}
        | {key: json.dumps(value) for key, value in fields.items()}
    )

    def attempt(rng):
        key = rng.choice(sorted(original))
        metadata = original | {key: mutate(original[key].encode(), rng).decode(errors="replace")}
        find_model(
            onnx_graphs.write(
                tmp_path / "m.onnx", onnx_graphs.output("obb"), metadata, (1, 3, "h", "w")
            )
        )

    assert all("m.onnx" in message for message in refusals(attempt, 400))
