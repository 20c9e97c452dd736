"""The report, the trend chart, chips and teaching, on a job of two sites and three dates."""

from xml.etree import ElementTree

import pytest
import shapely
from rasterio import Affine

import skytally
from report_page import Page
from skytally import Project, SkytallyError
from skytally.analysis.counts import count_job
from skytally.analysis.trend_chart import trend_chart, write_trend_chart
from skytally.project.records import Zone
from skytally.training.labels import read_labels
from skytally.workflows.finetune import dataset
from skytally.workflows.finetune.chips import export_chips
from synthetic import CARD, GRID, paint, save

QUAY = "$quay$ <b>\x01"


def tile(folder, name, boats, column=0):
    boxes = [(60 + 50 * n, 150, 30, 12, 90) for n in range(boats)]
    grid = GRID * Affine.translation(300 * column, 0)
    return save(folder / f"{name}.tif", paint(300, 300, boxes), transform=grid)


@pytest.fixture
def job(tmp_path, bright):
    """The port's east tile is lacking in 2018, and the far bay was seen only in 2016."""
    folder = tmp_path / "scenes"
    folder.mkdir()
    for year, boats in ((2016, 2), (2018, 3), (2020, 4)):
        tile(folder, f"port_{year}_west", boats)
        if year != 2018:
            tile(folder, f"port_{year}_east", 2, column=1)
    tile(folder, "bay_2016", 1, column=100)
    with Project.create(folder, tmp_path / "job.skytally") as project:
        skytally.detect(project, model=bright)
        port = next(site for site in project.sites if site.name == "port")
        outlines = {QUAY: shapely.box(5, 5, 595, 295), "west": shapely.box(5, 5, 295, 295)}
        port.surveys["2020"].add_zones(Zone(name, shape.wkt) for name, shape in outlines.items())
        yield project


def test_the_report_is_of_the_latest_date_and_marks_what_was_partly_seen(job, tmp_path):
    skytally.report(job, tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert page.tables["classes"][-1][:2] == ["All", "6"]
    assert page.tables["trend"] == [
        ["Zone", "Class", "2016", "2018", "2020"],
        [QUAY, "ship", "4", "3 (50% seen)", "6"],
        ["west", "ship", "2", "3", "4"],
    ]
    assert "Only 1 of the 2 sites" in page.text
    assert not {"b", "script"} & page.tags
    assert sum(source.startswith("data:image/svg") for source in page.sources) == 2


def test_the_chart_draws_no_fall_where_a_zone_was_partly_seen(job, tmp_path):
    points = count_job(job).trend()
    with trend_chart(points, job.colours) as figure:
        assert [list(axes.lines[0].get_ydata()) for axes in figure.axes] == [[4, 6], [2, 3, 4]]
    write_trend_chart(points, tmp_path / "a.svg", job.colours)
    texts = [node.text for node in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")]
    assert {"50% seen", "$quay$ <b> ", "2018", "ship"} <= set(texts)


def test_a_report_names_missing_scenes_and_replaces_no_input(job, tmp_path):
    for path in (job.path, tmp_path / "scenes" / "bay_2016.tif"):
        with pytest.raises(SkytallyError, match="one of the inputs"):
            skytally.report(job, path, overwrite=True)
    for name in ("bay_2016", "port_2020_east"):
        (tmp_path / "scenes" / f"{name}.tif").unlink()
    skytally.report(job, tmp_path / "a.html")
    text = Page(tmp_path / "a.html").text
    assert "not pictured: bay_2016.tif, port_2020_east.tif" in text
    assert str(tmp_path) not in text


def test_chips_and_teaching_draw_on_every_site_and_date(job, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "FEWEST_OBJECTS", 1)
    monkeypatch.setattr(dataset, "FEWEST_TESTED", 1)
    for survey in job.surveys:
        survey.mark_checked(survey.cells_to_sweep())
    chips = export_chips(job, tmp_path / "all", "dota")
    assert chips == (6, {"ship": 14}, [])
    assert sum(len(image.names) for image in read_labels(tmp_path / "all")) == 14

    for name in ("bay_2016", "port_2020_east"):
        (tmp_path / "scenes" / f"{name}.tif").unlink()
    chips = export_chips(job, tmp_path / "some", "dota")
    taught = dataset.prepare([job], CARD, tmp_path)
    samples = taught.samples + taught.held_out
    assert (chips.written, chips.labels["ship"], len(chips.remarks)) == (4, 11, 2)
    assert (len(samples), taught.remarks) == (4, chips.remarks)
    assert sum((~sample.picture.difficult).sum() for sample in samples) == 11


def test_checked_ground_still_teaches_after_a_scene_moves_the_grid(tmp_path, bright):
    with Project.create(tile(tmp_path, "east", 3, column=1)) as project:
        skytally.detect(project, model=bright)
        project.mark_checked([0])
        grid = GRID * Affine.translation(200, 0)
        project.add_scenes([save(tmp_path / "west.tif", paint(100, 300), transform=grid)])
        assert export_chips(project, tmp_path / "chips", "dota") == (2, {"ship": 3}, [])
