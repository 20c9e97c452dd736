"""Scores a model on labelled images, through the same pipeline that users run."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from skytally.catalog.card import Match
from skytally.catalog.models import Model
from skytally.detection.pipeline import Pipeline
from skytally.errors import SkytallyError, TooCoarse
from skytally.inference.detections import Detections
from skytally.inference.devices import load_runtime
from skytally.raster.scene import Scene, SceneOptions
from skytally.training.labels import LabelledImage, are_upright, read_labels
from skytally.training.metrics import Tally


def evaluate(
    model: Model,
    data: Path,
    *,
    gsd: float | None = None,
    resolution: float | None = None,
    device: str = "auto",
    match: Match | None = None,
    thorough: bool = False,
    watch: Callable[[list[LabelledImage]], Iterable[LabelledImage]] = iter,
) -> Tally:
    """An image's pixel size is its label's, `gsd`, its own or the card's, in that order."""
    card, images = model.card, read_labels(data)
    names = card.class_names
    if not any(name in names for image in images for name in image.names):
        raise SkytallyError(f"{data} labels none of the model's classes ({', '.join(names)}).")
    runtime = load_runtime(model, device).runtime
    tally = Tally(names, match or ("upright" if are_upright(images) else "rotated"))

    def search(image: LabelledImage) -> Detections:
        size = image.gsd or gsd or _own_gsd(image.path) or card.assumed_gsd
        size = size or resolution or card.resolution or 1.0
        stated = resolution or (None if card.resolution else size)
        with Scene(image.path, SceneOptions(gsd=size)) as scene:
            pipeline = Pipeline(scene, model, device=runtime, resolution=stated, thorough=thorough)
            found = Detections.joined([tile.detections for tile in pipeline])
        return found.without_duplicates() if len(pipeline) > 1 else found

    # A picture is often a single tile, so several are searched at once.
    threads = ThreadPoolExecutor(runtime.workers, "skytally-picture")
    try:
        results: deque[Future[Detections]] = deque(threads.submit(search, i) for i in images)
        for image in watch(images):
            try:
                found = results.popleft().result()
            except TooCoarse:
                found, tally.too_coarse = Detections(), tally.too_coarse + 1
                if tally.too_coarse == len(images):
                    raise
            tally.add(image, found.corners, found.scores, [names[n] for n in found.classes])
    finally:
        threads.shutdown(cancel_futures=True)
    return tally


def _own_gsd(path: Path) -> float | None:
    with Scene(path) as scene:
        size = scene.georeference.pixel_size
    return None if size is None else float(size.mean())
