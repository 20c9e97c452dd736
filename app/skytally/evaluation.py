"""Scores a model on labelled images, through the same pipeline that users run."""

from collections.abc import Callable, Iterable
from pathlib import Path

from skytally.detection.detections import Detections
from skytally.detection.devices import load_runtime
from skytally.detection.models import Model
from skytally.detection.pipeline import Pipeline
from skytally.errors import SkytallyError
from skytally.raster.scene import Scene, SceneOptions
from skytally.training.labels import LabelledImage, read_dota
from skytally.training.metrics import ClassScore, Tally


def evaluate(
    model: Model,
    folder: Path,
    *,
    gsd: float | None = None,
    resolution: float | None = None,
    device: str = "auto",
    watch: Callable[[list[LabelledImage]], Iterable[LabelledImage]] = iter,
) -> dict[str, ClassScore]:
    """Images that state no pixel size take `gsd`, or else are searched as they are."""
    names, runtime = model.card.class_names, load_runtime(model, device).runtime
    resolution = resolution or model.card.resolution
    tally = Tally(names)
    for image in watch(read_dota(folder)):
        size = image.gsd or gsd or resolution or 1.0
        with Scene(image.path, SceneOptions(gsd=size)) as scene:
            pipeline = Pipeline(scene, model, device=runtime, resolution=resolution or size)
            found = Detections.joined([tile.detections for tile in pipeline]).without_duplicates()
        tally.add(image, found.corners, found.scores, [names[label] for label in found.classes])
    if not (scores := tally.scores()):
        raise SkytallyError(f"{folder} labels none of the model's classes ({', '.join(names)}).")
    return scores
