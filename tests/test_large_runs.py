import os
import signal
import subprocess
import sys
import threading
import time
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio

from skytally import Project
from skytally._util.folders import SAMPLE, cache_folder
from skytally.detection import cluster
from skytally.detection.pipeline import Pipeline
from skytally.raster import pyramid
from skytally.raster.pyramid import Pyramid
from skytally.raster.scene import Scene
from synthetic import MODEL, BrightRuntime, paint, save
from test_pipeline import ShortSighted, model


@pytest.mark.parametrize("after", [70, 130, 200])
@pytest.mark.parametrize("cause", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_run_resumes_to_the_same_objects(tmp_path, after, cause):
    boats = [(x, y, 30, 8, 20) for x in range(96, 2700, 96) for y in range(192, 2800, 384)]
    ships = [(x, y, 300, 40, 0) for x in range(400, 2600, 700) for y in range(380, 2800, 768)]
    path = save(tmp_path / "a.tif", paint(2800, 2800, boats + ships), tiled=True)

    def interrupt(pipeline):
        for done, result in enumerate(pipeline):
            if done == after:
                raise cause
            yield result

    with Scene(path) as scene:
        make = lambda: Pipeline(scene, model(coarse_pass=True), device=ShortSighted())  # noqa: E731
        with Project.create(scene, tmp_path / "a.skytally") as project, pytest.raises(cause):
            project.survey.record(make(), interrupt)
        with Project.open(project.path) as project:
            assert project.caveats()
            project.survey.record(rest := make())
    assert len(rest) == len(make()) - (after if cause is KeyboardInterrupt else after // 64 * 64)
    assert (project.counts()["ship"], len(project.runs), project.caveats()) == (
        len(boats + ships),
        1,
        [],
    )


def test_a_folder_of_projects_skips_the_finished_and_resumes_the_rest(cli, bright, tmp_path):
    for name in "ab":
        save(
            tmp_path / f"{name}.tif",
            paint(2000, 200, [(100, 100, 40, 10, 0), (1950, 100, 40, 10, 0)]),
        )
    command = "detect", tmp_path, "-o", tmp_path / "out", "--model", bright, "--format", "skytally"
    assert cli(*command)[0] == 0
    (tmp_path / "out" / "b.skytally").unlink()
    with (
        Project.create(tmp_path / "b.tif", tmp_path / "out" / "b.skytally") as project,
        project.survey.open_scene() as scene,
    ):
        pipeline = Pipeline(scene, MODEL)
        pipeline.stop()
        project.survey.record(pipeline)
    _, out, remarks = cli(*command)
    assert ("a.tif: skipped" in out, "b.tif: 2 objects" in out, "Resuming" in remarks) == (
        True,
    ) * 3


def test_a_cluster_that_loses_a_worker_gives_the_same_file(cli, tmp_path):
    distributed = pytest.importorskip("distributed")
    with rasterio.open(SAMPLE) as sample:
        pixels, grid = sample.read(), rasterio.transform.from_origin(5e5, 4e6, 0.3, 0.3)
    scenes = [
        save(
            tmp_path / "large.tif", np.tile(pixels[:, 700:], (1, 1, 24)), transform=grid, tiled=True
        ),
        save(tmp_path / "small.tif", pixels, transform=grid),
    ]
    assert cli("detect", *scenes, "-o", tmp_path / "alone", "--format", "csv")[0] == 0

    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(
        **settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
    ) as local:
        scheduler, killed = local.scheduler, []

        def kill_one_half_way():
            for _ in range(6000):
                done = sum(
                    group.states["memory"] + group.states["forgotten"]
                    for group in list(scheduler.task_groups.values())
                )
                busy = [worker for worker in list(scheduler.workers.values()) if worker.processing]
                if done >= 4 and busy:
                    os.kill(
                        next(n.pid for n in local.workers.values() if n.name == busy[0].name),
                        signal.SIGKILL,
                    )
                    killed.append(busy[0].name)
                    return
                time.sleep(0.01)

        killer = threading.Thread(target=kill_one_half_way)
        killer.start()
        code, out, _ = cli(
            "detect",
            *scenes,
            "-o",
            tmp_path / "spread",
            "--format",
            "csv",
            "--scheduler",
            local.scheduler_address,
        )
        killer.join()
    assert (code, len(killed), "a cluster: CPU" in out) == (0, 1, True)
    for name in ("large.csv", "small.csv"):
        assert (tmp_path / "spread" / name).read_text() == (tmp_path / "alone" / name).read_text()


def test_a_cluster_shows_the_model_the_very_same_pixels(tmp_path, monkeypatch):
    """One pixel rounded otherwise can add a faint candidate, which shifts every later id."""

    class Witness(BrightRuntime):
        def detect(self, pixels, min_score):
            self.windows.append(zlib.crc32(pixels.tobytes()))
            return BrightRuntime().detect(pixels[:, :1, :1], min_score)

    def submit(function, *arguments, **_):
        return SimpleNamespace(result=lambda timeout: function(*arguments), release=lambda: None)

    noise = np.random.default_rng(0).integers(1, 130, (3, 1500, 1500), np.uint8)
    grid = rasterio.transform.from_origin(5e5, 4e6, 0.43, 0.43)
    coarse, alone, worker = model(coarse_pass=True), Witness(), Witness()
    monkeypatch.setattr(cluster, "_load", lambda *_: (coarse, worker))
    with Scene(save(tmp_path / "a.tif", noise, transform=grid, tiled=True)) as scene:
        list(Pipeline(scene, coarse, device=alone))
        client = SimpleNamespace(submit=submit)
        list(cluster.ClusterPipeline(client, "cpu", scene, coarse, device=Witness()))
    assert sorted(worker.windows) == sorted(alone.windows)


def test_a_scheduler_that_dies_gets_one_line(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = "--host 127.0.0.1 --port 0 --no-dashboard --dashboard-address 127.0.0.1:0"
    serve = [sys.executable, "-m", "distributed.cli.dask_scheduler", *options.split()]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as scheduler:
        try:
            address = next(line for line in scheduler.stderr if "Scheduler at" in line).split()[-1]
            command = "detect", SAMPLE, "-o", tmp_path / "a.csv", "--scheduler", address
            run = subprocess.Popen(
                [sys.executable, "-m", "skytally", *command], stderr=subprocess.PIPE, text=True
            )
            with distributed.Client(address, set_as_default=False) as client:
                while run.poll() is None and not client.run_on_scheduler(
                    lambda dask_scheduler: len(dask_scheduler.tasks)
                ):
                    time.sleep(0.05)
        finally:
            scheduler.kill()
    (line,) = run.communicate()[1].splitlines()
    assert (run.returncode, line.startswith("skytally: "), "scheduler" in line) == (1, True, True)


@pytest.mark.parametrize("layout", [{"tiled": True}, {}], ids=["tiles", "strips"])
def test_a_pyramid_is_cached_away_from_the_scene_and_the_cache_is_bounded(
    tmp_path, monkeypatch, layout
):
    monkeypatch.setattr(pyramid, "NEEDED_FROM", 1000)
    pixels = paint(9001, 1203, [(5000, 600, 800, 200, 30)])
    pixels[:, :, :900] = 0
    path = save(tmp_path / "a.tif", pixels, nodata=0, **layout)
    with Scene(path) as scene:
        abandoned = Pyramid(scene).build()
        next(abandoned)
        abandoned.close()
        assert not list(cache_folder("pyramids").iterdir())
        list(Pyramid(scene).build())
        cached, view = Pyramid(scene), ((800, 0, 8000, 1200), 600, 100)
        assert (cached.is_missing, cached.is_quick(12)) == (False, True)
        assert np.abs(cached.read(*view).values.astype(int) - scene.read(*view).values).mean() < 0.5
        assert (cached.read(*view).valid == scene.read(*view).valid).mean() > 0.995
    assert list(tmp_path.iterdir()) == [path]

    monkeypatch.setattr(pyramid, "CACHE_BYTES", 0)
    with Scene(save(path, pixels[:, :900], **layout)) as changed:
        assert Pyramid(changed).is_missing
        list(Pyramid(changed).build())
    assert len(list(cache_folder("pyramids").iterdir())) == 1
