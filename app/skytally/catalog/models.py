"""Finding models: bundled ones, those the user has added, and files named by path."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from skytally._util.files import make_folder, written_aside
from skytally._util.folders import BUNDLED_MODELS, user_folder
from skytally._util.onnx_session import open_session
from skytally.catalog.card import CARD, GRAPH, HALF_GRAPH, WEIGHTS, Card, read_card, write_card
from skytally.catalog.foreign_card import describe
from skytally.errors import SkytallyError

DEFAULT_MODEL = "general"
LONGEST_ID = 80


@dataclass(frozen=True)
class Model:
    card: Card
    graph: Path
    weights: Path | None = None

    @property
    def is_bundled(self) -> bool:
        return self.graph.parent.parent == BUNDLED_MODELS

    @cached_property
    def sha256(self) -> str:
        try:
            with self.graph.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise SkytallyError(f"Cannot read {self.graph}: {error.strerror}.") from error


def _from_folder(folder: Path) -> Model:
    weights = folder / WEIGHTS
    return Model(read_card(folder / CARD), folder / GRAPH, weights if weights.exists() else None)


def _installed() -> dict[str, Path]:
    cards = [
        *sorted(BUNDLED_MODELS.glob(f"*/{CARD}")),
        *sorted(user_folder("models").glob(f"*/{CARD}")),
    ]
    folders = {DEFAULT_MODEL: BUNDLED_MODELS / DEFAULT_MODEL}
    for card in cards:
        folders.setdefault(card.parent.name, card.parent)
    return folders


def list_models() -> tuple[list[Model], list[str]]:
    """The installed models, the default first, and a message for each that is unreadable."""
    models, problems = [], []
    for folder in _installed().values():
        try:
            models.append(_from_folder(folder))
        except SkytallyError as error:
            problems.append(str(error))
    return models, problems


def find_model(name: str | Path) -> Model:
    """`name` is an id, a model's folder, or an ONNX file."""
    installed, path = _installed(), Path(name)
    if isinstance(name, str) and name in installed:
        return _from_folder(installed[name])
    if (path / CARD).is_file():
        return _from_folder(path)
    if not path.is_file():
        raise SkytallyError(
            f"There is no model {str(name)!r}. Give an ONNX file or: {', '.join(installed)}."
        )
    if path.name in (GRAPH, CARD) and (path.parent / CARD).is_file():
        return _from_folder(path.parent)
    model = Model(describe(path), path)
    if model.card.resolution is None and _memo(model).exists():
        return Model(replace(model.card, resolution=read_card(_memo(model)).resolution), path)
    return model


def _memo(model: Model) -> Path:
    return user_folder("resolutions") / f"{model.sha256}.json"


def remember_resolution(model: Model, resolution: float) -> None:
    """For a graph that does not state one, so that the user is asked only once."""
    make_folder(_memo(model).parent)
    write_card(replace(model.card, resolution=resolution), _memo(model))


def free_id(wanted: str) -> str:
    stem = "".join(c if c.isalnum() or c in "-_" else "-" for c in wanted[:LONGEST_ID])
    taken = {name.casefold() for name in _installed()}
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name.casefold() not in taken)


@contextmanager
def new_model_folder(model_id: str) -> Iterator[Path]:
    """A draft, which appears among the user's models only once it is whole."""
    with written_aside(make_folder(user_folder("models")) / model_id) as draft:
        yield make_folder(draft)


def add_model(model: Model, resolution: float) -> Model:
    """Copy a model into the user's folder, under an id that is still free."""
    name = free_id(model.card.id)
    with new_model_folder(name) as draft:
        shutil.copyfile(model.graph, draft / GRAPH)
        if model.weights:
            shutil.copyfile(model.weights, draft / WEIGHTS)
            if model.graph.with_name(HALF_GRAPH).exists():
                shutil.copyfile(model.graph.with_name(HALF_GRAPH), draft / HALF_GRAPH)
        open_session(draft / GRAPH)  # fails if the weights were in a second file
        write_card(replace(model.card, id=name, resolution=resolution), draft / CARD)
    return find_model(name)
