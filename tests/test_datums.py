"""Datum shifts, with a grid and a server of our own. PROJ keeps state, so each run is a process."""

import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import geopandas
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from rasterio.transform import from_origin

import skytally
from skytally import Project, SkytallyError
from synthetic import corners_of, paint, save

GRID = "uk_os_OSTN15_NTv2_OSGBtoETRS.tif"
NORTH, EAST = 2.0, -3.5  # the made-up shift, in seconds of arc
NO_DATUM = "+proj=utm +zone=33 +ellps=intl"


def write_grid(folder):
    folder.mkdir(parents=True)
    profile = "GTiff", 4, 4, 2, "EPSG:4277", from_origin(-7, 52, 1, 1), "float32"
    with rasterio.open(folder / GRID, "w", *profile) as grid:
        grid.write(np.array([NORTH, EAST], np.float32)[:, None, None] * np.ones((4, 4), np.float32))
        grid.update_tags(TYPE="HORIZONTAL_OFFSET")
        grid.descriptions = "latitude_offset", "longitude_offset"


def project_in(folder, crs, x, y):
    scene = save(folder / "a.tif", paint(100, 100), crs, from_origin(x, y, 0.5, 0.5))
    with Project.create(scene, folder / "a.skytally") as project:
        project.add(corners_of((50, 50, 20, 10, 0)), "ship")
    return project.path


@pytest.fixture
def server(tmp_path):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as http:
        threading.Thread(target=http.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{http.server_port}", asked
        http.shutdown()


@pytest.fixture
def export(tmp_path, server):
    """Exports a scene in Cornwall. Returns the remarks, the accuracy and the miss in metres."""
    project, out = project_in(tmp_path, "EPSG:27700", 150_000, 30_000), tmp_path / "a.geojson"
    on_datum = pyproj.Transformer.from_crs(27700, 4277, always_xy=True).transform(150_025, 29_975)

    def run(*options, **settings):
        settings |= {
            "PROJ_USER_WRITABLE_DIRECTORY": tmp_path / "user",
            "XDG_DATA_HOME": tmp_path / "data",
            "PROJ_NETWORK_ENDPOINT": server[0],
            "no_proxy": "127.0.0.1",
        }
        environment = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()}
        command = "export", project, "-o", out, "--points", "--overwrite", *options
        result = subprocess.run(
            [sys.executable, "-m", "skytally", *command],
            env=environment | {name: str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            return result.stderr, None, None
        data = json.loads(out.read_text())
        wanted = np.add(on_datum, np.array([EAST, NORTH]) / 3600)
        found = data["features"][0]["geometry"]["coordinates"]
        miss = pyproj.Geod(ellps="WGS84").inv(*wanted, *found)[2]
        return result.stderr, data["skytally"]["reprojection"]["accuracy_m"], miss

    return run


@pytest.mark.skipif(sys.platform != "linux", reason="QGIS's folder is moved in Linux's way")
@pytest.mark.parametrize("folder", ["user", "system", "data/QGIS/QGIS3/profiles/default/proj"])
def test_an_installed_grid_is_used(export, server, tmp_path, folder):
    write_grid(tmp_path / folder)
    remarks, accuracy, miss = export(PROJ_DATA=f"{pyproj.datadir.get_data_dir()}:{tmp_path}/system")
    assert ("grid" in remarks, accuracy, miss < 0.001, server[1]) == (False, 1, True, [])


def test_a_grid_is_fetched_only_on_request_and_once(export, server, tmp_path):
    write_grid(tmp_path / "served")
    remarks, accuracy, miss = export()
    assert ("--fetch-grids" in remarks, accuracy, miss > 1, server[1]) == (True, 2, True, [])
    for _ in range(2):
        remarks, accuracy, miss = export("--fetch-grids")
        assert ("grid" in remarks, accuracy, miss < 0.001) == (False, 1, True)
    assert server[1] == [f"/{GRID}"]


def test_a_failed_download_installs_nothing(export, tmp_path):
    (tmp_path / "served").mkdir()
    assert export("--fetch-grids")[0].startswith("skytally: Cannot fetch")
    (tmp_path / "served" / GRID).write_text("<html>Sign in to use the network</html>")
    assert export("--fetch-grids")[0].endswith("is not a grid.\n")
    assert not list((tmp_path / "user").iterdir())


def test_no_ballpark_shift_unless_it_is_asked_for(tmp_path, cli, refused, request):
    request.addfinalizer(partial(skytally.allow_ballpark, False))
    path, zones = project_in(tmp_path, NO_DATUM, 5e5, 4e6), tmp_path / "zones.geojson"
    geopandas.GeoSeries([shapely.box(14, 36, 16, 37)], crs=4326).to_file(zones)
    for command in (
        ("export", path, "-o", tmp_path / "a.geojson"),
        ("count", path, "--zones", zones, "-o", tmp_path / "counts.csv"),
    ):
        assert "--ballpark" in refused(*command)
        assert cli(*command, "--ballpark")[0] == 0
    made = json.loads((tmp_path / "a.geojson").read_text())["skytally"]["reprojection"]
    assert ("Ballpark" in made["name"], made["accuracy_m"]) == (True, None)

    assert cli("export", path, "-o", tmp_path / "b.shp")[0] == 0
    with Project.open(path) as project:
        assert project.import_boxes(tmp_path / "b.shp") == []
        assert project.objects().length_m[0] == pytest.approx(10, abs=0.01)
        with pytest.raises(SkytallyError, match="No datum shift"):
            project.objects(crs="EPSG:4326")
