import re
import shlex
import shutil
from pathlib import Path

import geopandas
import rasterio
import shapely

from skytally._util.folders import SAMPLE
from synthetic import save
from tiny_set import pond_project, write_tiny_set

ROOT = Path(__file__).parents[1]


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)[1]


def test_the_manuals_commands_and_python_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, "scene.tif")
    geopandas.GeoSeries([shapely.box(-115.24, 36.13, -115.232, 36.15)], crs=4326).to_file(
        "zones.geojson"
    )
    for line in block("command-line.md", "sh").splitlines():
        assert cli(*shlex.split(line)[1:])[0] == 0, line
    names = {}
    exec(block("python.md", "python"), names)
    assert names["counts"]["count"].sum() == len(geopandas.read_file("corrected.gpkg")) > 10


def test_the_examples_of_a_job_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("delivery").mkdir()
    with rasterio.open(SAMPLE) as source:
        pixels, place = source.read(window=((650, 950), (450, 750))), (source.crs, source.transform)
    for name in ("delivery/lot_2020.tif", "late_2024.tif"):
        save(name, pixels, *place)
    for line in block("jobs.md", "sh").splitlines():
        assert cli(*shlex.split(line)[1:])[0] == 0, line
    names = {}
    exec(block("jobs.md", "python"), names)
    assert len(names["objects"]) > 0
    assert (
        2 * names["changes"]["unchanged"] == len(names["objects"]) == names["table"]["count"].sum()
    )
    assert len(names["objects"]) == 2 * len(geopandas.read_file("latest.gpkg"))


def test_the_commands_for_training_and_teaching_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skytally.workflows.finetune.improve.ROUND_SECONDS", 240)
    monkeypatch.setattr("skytally.workflows.finetune.improve.MOST_STEPS", 90)
    shutil.copy(SAMPLE, "scene.tif")
    recipe = write_tiny_set(tmp_path / "data").read_text()
    Path("recipe.toml").write_text(recipe.replace("steps = 110", "steps = 40"))
    pond_project(tmp_path)
    for line in (block("training.md", "sh") + block("teaching.md", "sh")).splitlines():
        assert cli(*shlex.split(line)[1:])[0] == 0, line


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
                assert anchor in [
                    re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
                ]
