"""The pipeline over a Dask cluster. Workers must see the scenes and the model at the same paths."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skytally._util.onnx_session import first_line
from skytally.catalog.models import Model, find_model
from skytally.detection.passes import Job, Passes
from skytally.detection.pipeline import Pipeline
from skytally.detection.scale import Scale
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.inference.devices import load_runtime
from skytally.inference.runtime import Runtime
from skytally.raster.base import Raster

if TYPE_CHECKING:
    from distributed import Client, Future

PATIENCE_S = 60  # for a cluster that has no worker


class ClusterFailed(SkytallyError):
    """The fault lies with the cluster, and not with a scene."""


def _is_news(record: logging.LogRecord) -> bool:
    """Dask also logs, with tracebacks, each failure that reaches us as an exception."""
    return record.levelno < logging.ERROR


def connect(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError as error:
        raise SkytallyError(
            'A scheduler needs the cluster extra: pip install ".[cluster]".'
        ) from error
    logging.getLogger("distributed.client").addFilter(_is_news)
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SkytallyError(
            f"Cannot reach the scheduler {address}: {first_line(error)}."
        ) from error


@dataclass(frozen=True)
class _Settings:
    open_scene: Callable[[], Raster]
    model: str | Path  # a bundled model goes by its id, as it lies elsewhere on each machine
    sha256: str
    scale: Scale
    device: str
    min_score: float


@lru_cache(maxsize=2)
def _load(name: str | Path, sha256: str, device: str) -> tuple[Model, Runtime]:
    model = find_model(name)
    if model.sha256 != sha256:
        raise ClusterFailed(f"A worker's copy of the model {name} differs from this one.")
    return model, load_runtime(model, device).runtime


def _search_block(settings: _Settings, jobs: list[Job]) -> tuple[str, dict[Job, TileResult]]:
    model, runtime = _load(settings.model, settings.sha256, settings.device)
    with settings.open_scene() as scene:
        passes = Passes(scene, model.card, settings.scale, runtime, settings.min_score)
        return runtime.device, {job: passes.run(job) for job in jobs}


class ClusterPipeline(Pipeline):
    """Gives the same results, in the same order, as one machine would."""

    def __init__(
        self, client: "Client", worker_device: str, scene: Raster, model: Model, **rest: Any
    ) -> None:
        super().__init__(scene, model, **rest)
        name = model.card.id if model.is_bundled else model.graph.absolute()
        self._client = client
        self._settings = _Settings(
            scene.opener(),
            name,
            model.sha256,
            self.scale,
            worker_device,
            self.min_score,
        )

    def _block_of(self, job: Job) -> tuple[int, int]:
        """A block is one coarse tile, with the fine ones under it."""
        side = self.passes.core_side * (1 if job.is_coarse else self.passes.coarse_factor)
        return job.core.left // side, job.core.top // side

    def _results(self) -> Iterator[TileResult]:
        try:
            yield from self._gather()
        except SkytallyError:
            raise
        except Exception as error:  # whatever a worker or the connection raised
            if self._client.status != "running":
                raise ClusterFailed("The connection to the scheduler was lost.") from error
            raise ClusterFailed(f"The cluster failed: {first_line(error)}.") from error

    def _gather(self) -> Iterator[TileResult]:
        blocks = defaultdict(list)
        for job in self.jobs:
            blocks[self._block_of(job)].append(job)
        futures = {
            block: self._client.submit(
                _search_block, self._settings, jobs, pure=False, priority=-turn
            )
            for turn, (block, jobs) in enumerate(blocks.items())
        }
        arrived: dict[Job, TileResult] = {}
        devices = set()
        try:
            for job in self.jobs:
                if self.stopped:
                    return
                if job not in arrived:
                    device, results = self._wait_for(futures.pop(self._block_of(job)))
                    arrived |= results
                    devices.add(device)
                    self.device = f"a cluster: {', '.join(sorted(devices))}"
                yield arrived.pop(job)
        finally:
            for future in futures.values():
                future.release()

    def _wait_for(self, future: "Future[Any]") -> tuple[str, dict[Job, TileResult]]:
        while True:
            try:
                return future.result(timeout=PATIENCE_S)
            except TimeoutError:
                if not self._client.nthreads():
                    raise ClusterFailed("The cluster has no workers.") from None
