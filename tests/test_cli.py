import contextlib
import json
import os
import subprocess
import sys

import geopandas
import pytest
import shapely

import skytally
from skytally import Project
from skytally._util.folders import SAMPLE
from synthetic import UTM, paint, save

BOXES = [(40 + 50 * i, 60, 40, 10, 45) for i in range(5)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "港口! é [1]").mkdir()
    return tmp_path / "港口! é [1]"


@pytest.fixture
def scene(folder):
    return save(
        folder / "harbour.tif", paint(300, 300, BOXES, [0.2, 0.5, 0.9, 0.3, 0.6], planes=range(3))
    )


def read(path):
    """From inside its folder, as pyogrio cannot take a "!" in a path."""
    with contextlib.chdir(path.parent):
        return geopandas.read_file(path.name)


def count(path):
    return read(path)["class"].value_counts().to_dict()


def test_thresholds_by_class_match_python(cli, bright, scene, folder):
    code, out, _ = cli(
        "detect",
        scene,
        "-o",
        folder / "a.shp",
        "--model",
        bright,
        "--threshold",
        "ship=0.25",
        "--threshold",
        "0.4",
    )
    assert (code, "on CPU" in out) == (0, True)
    assert count(folder / "a.shp") == {"plane": 2, "ship": 2}
    assert len(skytally.detect(scene, model=bright, threshold={"ship": 0.25})) == 4


def test_a_folder_gets_a_file_for_each_scene_and_survives_a_bad_one(cli, bright, scene, folder):
    (folder / "broken.tif").write_text("not a raster")
    save(folder / "zone 32646.tif", paint(300, 300, BOXES[:1]), "EPSG:32646")
    code, _, error = cli("detect", folder, "-o", folder / "out", "--model", bright)
    assert (code, "broken.tif" in error) == (1, True)
    longitudes = [read(p).total_bounds[0] for p in sorted((folder / "out").glob("*.geojson"))]
    assert longitudes == pytest.approx([15, 93], abs=0.01)
    code, out, _ = cli("detect", scene, "-o", folder / "out", "--model", bright)
    assert (code, "skipped" in out) == (0, True)


def test_an_export_is_replaced_only_on_request_and_never_by_a_failure(
    cli, refused, bright, scene, folder
):
    out = folder / "a.geojson"
    out.write_text("old")
    assert "--overwrite" in refused("detect", scene, "-o", out, "--model", bright)
    (folder / "cut.tif").write_bytes(scene.read_bytes()[:100_000])
    assert "damaged" in refused(
        "detect", folder / "cut.tif", "-o", out, "--model", bright, "--overwrite"
    )
    assert out.read_text() == "old"
    assert cli("detect", scene, "-o", out, "--model", bright, "--overwrite")[0] == 0
    assert count(out) == {"plane": 2, "ship": 1}


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_half_a_picture_is_refused(refused, bright, folder, name):
    import numpy as np

    pixels = np.random.default_rng(0).integers(0, 100, (3, 300, 300), np.uint8)
    path = save(folder / name, pixels, driver={"a.jpg": "JPEG", "a.png": "PNG"}[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "damaged" in refused("detect", path, "-o", folder / "a.geojson", "--model", bright)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "missing/a.geojson"], "Cannot write"),
        (["-o", "a.docx"], "no export format"),
        (["--threshold", "1.5"], "from 0 to 1"),
        (["--threshold", "nan"], "from 0 to 1"),
        (["--threshold", "tank=0.5"], "no class 'tank'"),
        (["--bands", "1,2,9"], "from 1 to 3"),
        (["--format", "csv"], "not a name for CSV"),
        (["--gsd", "0"], "positive"),
        (["--resolution", "-1"], "positive"),
        (["--model", "nothing"], "no model"),
        (["--crs", "EPSG:0"], "not a known CRS"),
        (["--area", "missing.shp"], "No such file"),
    ],
)
def test_bad_options_get_one_line(refused, bright, scene, folder, monkeypatch, options, cause):
    monkeypatch.chdir(folder)
    assert cause in refused("detect", scene, "-o", "a.gpkg", "--model", bright, *options)
    assert [path.name for path in folder.iterdir()] == [scene.name]


def test_bad_scenes_get_one_line(refused, folder):
    (folder / "text.tif").write_text("hello")
    assert "No such file" in refused("detect", folder / "missing.tif", "-o", folder / "a.shp")
    assert "not a raster" in refused("detect", folder / "text.tif", "-o", folder / "a.shp")
    assert "neither a file nor a command" in refused("detcet")


def test_an_area_in_another_crs(cli, refused, bright, scene, folder):
    def area(shape):
        (folder / "area.geojson").write_text(
            geopandas.GeoSeries([shape], crs=UTM).to_json(to_wgs84=True)
        )
        return (
            "detect",
            scene,
            "-o",
            folder / "a.gpkg",
            "--model",
            bright,
            "--threshold",
            "0.1",
            "--area",
            folder / "area.geojson",
        )

    assert "outside the scene" in refused(*area(shapely.box(6e5, 4e6, 6.1e5, 4.1e6)))
    assert (
        cli(
            *area(
                shapely.box(499_000, 3_999_000, 500_110, 4_001_000)
                - shapely.Point(500_045, 3_999_970).buffer(5)
            )
        )[0]
        == 0
    )
    assert sorted(read(folder / "a.gpkg").score.round(1)) == [0.2, 0.3, 0.9]


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_detecting_into_a_project_keeps_its_corrections(
    cli, refused, bright, scene, folder, overwrite
):
    path = folder / "a.skytally"
    assert cli("detect", scene, "-o", path, "--model", bright)[0] == 0
    with Project.open(path) as project:
        project.reject([1])
    assert cli("detect", scene, "-o", path, "--model", bright, *overwrite)[0] == 0
    assert cli("export", path, "-o", folder / "a.gpkg", "--rejected", "--crs", "EPSG:3857")[0] == 0
    frame = read(folder / "a.gpkg")
    assert (frame.crs, frame.status.tolist()) == ("EPSG:3857", ["rejected", "detected", "detected"])
    other = save(folder / "other.tif", paint(300, 300))
    assert "differently" in refused("detect", other, "-o", path, "--model", bright, *overwrite)
    assert cli("detect", other, "-o", path, "--model", bright, "--relink")[0] == 0


def test_models_lists_cards(cli):
    cards = json.loads(cli("models", "--json")[1])
    assert cards[0]["id"] == "general"
    assert {entry["name"] for entry in cards[0]["classes"]} == {
        "plane",
        "ship",
        "small-vehicle",
        "large-vehicle",
        "storage-tank",
        "helicopter",
    }
    assert "Non-commercial" in cli("models")[1]


def test_the_demo_without_a_display_writes_files_and_needs_neither_torch_nor_qt(tmp_path):
    blocked = "import sys; sys.modules.update(torch=None, PySide6=None, pandas=None)"
    code = f"{blocked}; from skytally.cli import main; sys.exit(main(['demo']))"
    environment = {
        k: v for k, v in os.environ.items() if "DISPLAY" not in k and k != "QT_QPA_PLATFORM"
    }
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (result.returncode, "no display" in result.stdout) == (0, True), result.stderr
    assert 15 <= count(tmp_path / "skytally-demo.geojson")["small-vehicle"] <= 45
    assert (tmp_path / "skytally-demo.png").read_bytes().startswith(b"\x89PNG")
    assert sum(path.stat().st_size for path in SAMPLE.parent.iterdir()) < 2_000_000
