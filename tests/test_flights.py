"""Different pictures of the same ground are never mixed, and no correction goes unasked."""

import pytest
import shapely
from rasterio import Affine

import skytally
from deliveries import cut, reproject
from report_page import Page
from skytally import Project, SkytallyError
from skytally._util.words import tally
from skytally.analysis.counts import count_job, trend_lines
from skytally.analysis.trend_chart import trend_chart
from skytally.project.scenes import UndatedOverlap
from synthetic import GRID, paint, save
from test_jobs import picture, places, search, state

pytestmark = pytest.mark.usefixtures("bright")


def flight(path, boats, row=100, left=0, top=0):
    """A picture of 400 px with a row of boats. Each row comes with other ground."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = picture([(30 + 50 * i, row, 30, 8, 90) for i in range(boats)], 400, seed=row)
    return save(path, pixels, transform=GRID * Affine.translation(left, top))


def ships(project):
    return {date: counts.get("ship") for date, counts in project.counts_by_date().items()}


def ships_in(path):
    with Project.open(path) as project:
        return ships(project)


@pytest.fixture
def detect(tmp_path):
    return lambda *given: ("detect", *given, "-o", tmp_path / "job.skytally", "--model", "bright")


def test_a_second_date_is_for_the_new_scenes_only(tmp_path, cli, detect):
    folder = flight(tmp_path / "in" / "a.tif", 3).parent
    assert cli(*detect(folder, "--date", "2016"))[0] == 0
    flight(folder / "b.tif", 5, row=200)
    assert cli(*detect(folder, "--date", "2020"))[0] == 0
    code, _, error = cli(*detect(folder, "--date", "2024"))
    assert (code, "keep their dates: a.tif (2016), b.tif (2020)" in error) == (0, True)
    assert ships_in(tmp_path / "job.skytally") == {"2016": 3, "2020": 5}


@pytest.mark.parametrize(
    ("names", "date"),
    [
        (("a_2020", "b_2020"), None),
        (("a_2020-05", "b_may_2020"), None),
        (("a", "b"), "2020-05-01"),
        (("a_2020-05-01", "a_2020-05-02"), "2020-05-01"),
    ],
)
def test_two_flights_are_not_joined_on_a_vague_date_but_their_strips_are(tmp_path, names, date):
    first = flight(tmp_path / f"{names[0]}.tif", 3)
    with pytest.raises(UndatedOverlap, match="show the same ground differently"):
        Project.create([first, flight(tmp_path / f"{names[1]}.tif", 5, 200, left=50)], date=date)
    strip = flight(tmp_path / f"{names[1]}.tif", 5, 200, left=280)
    assert len(Project.create([first, strip], date=date).surveys) == 1


def test_a_flight_that_is_tiled_on_another_grid_is_not_joined(tmp_path):
    project = Project.create(flight(tmp_path / "old_2020.tif", 3))
    tiles = cut(tmp_path, picture([], 800, seed=1), 2, grid=GRID * Affine.translation(-200, -200))
    with pytest.raises(UndatedOverlap):
        project.add_scenes(tiles, date="2020")


@pytest.mark.parametrize("date", ["2018", "2018-05-01"])
def test_no_scene_moves_on_to_the_date_of_another_picture(tmp_path, refused, date):
    paths = flight(tmp_path / "a_2016.tif", 3), flight(tmp_path / f"a_{date}.tif", 5, 200)
    with Project.create(paths, tmp_path / "job.skytally") as project:
        search(project)
    before = project.path.read_bytes()
    line = refused("scenes", project.path, "--set-date", date, "a_2016.tif")
    assert f"a_2016.tif and a_{date}.tif show the same ground differently" in line
    assert project.path.read_bytes() == before


def test_strips_that_get_one_date_keep_only_the_visible_boxes(tmp_path):
    paths = flight(tmp_path / "a_2016.tif", 8), flight(tmp_path / "b_2018.tif", 5, 200, left=300)
    search(project := Project.create(paths))
    hidden = project.objects().query("date == '2018'").geometry.centroid.x.idxmin()
    project.accept(int(project.objects().id[hidden]))
    before = state(project)
    with pytest.raises(SkytallyError, match="would hide your corrections"):
        project.set_date(2, "2016")
    assert state(project) == before and project.undo()
    project.set_date(2, "2016")
    assert ships(project) == {"2016": 8 + 3}


def test_only_the_picture_on_top_counts(tmp_path):
    search(project := Project.create(flight(tmp_path / "a_2020-05-01.tif", 3)))
    project.add_scenes(reproject(flight(tmp_path / "b_2020-05-01.tif", 5, 200), size=0.25))
    assert (len(project.objects()), project.surveyed().area) == (0, 0)
    search(project)
    assert {y for _, y in places(project.objects())} == {200}
    project.set_date(project.scenes, "2021")  # they were joined knowingly
    project.remove_scenes(2)
    assert (len(project.objects()), project.surveyed().area) == (0, 0)
    search(project)
    assert ships(project) == {"2021": 3}


@pytest.mark.parametrize(
    "correct",
    [
        lambda survey: survey.project.reject(survey.ids[0]),
        lambda survey: survey.project.set_note(survey.ids[0], "moored"),
        lambda survey: survey.mark_obscured(shapely.box(0, 0, 50, 50), pixels=True),
    ],
)
def test_a_scene_with_corrections_is_removed_only_when_asked_twice(tmp_path, cli, refused, correct):
    paths = [flight(tmp_path / f"a_{year}.tif", 3) for year in (2016, 2018, 2020)]
    with Project.create(paths, job := tmp_path / "job.skytally") as project:
        search(project)
        correct(project.surveys[0])
    line = refused("scenes", job, "--remove", "a_2016.tif", "a_2018.tif")
    assert "corrections to a_2016.tif would" in line and "--discard-corrections" in line
    assert cli("scenes", job, "--remove", "a_2018.tif")[0] == 0
    assert cli("scenes", job, "--remove", "a_2016.tif", "--discard-corrections")[0] == 0
    assert ships_in(job) == {"2020": 3}


@pytest.mark.parametrize("left", [0, 5000])
def test_a_project_in_a_folder_is_of_one_scene(tmp_path, cli, refused, left):
    june = flight(tmp_path / "june" / "scene.tif", 3)
    july = flight(tmp_path / "july" / "scene.tif", 5, 200, left)
    options = "-o", tmp_path / "out", "--format", "skytally", "--model", "bright"
    target = tmp_path / "out" / "scene.skytally"
    assert cli("detect", june, *options)[0] == 0
    for line in (refused("detect", july, *options), refused("detect", june, july, *options)):
        assert str(june) in line and str(july) in line
    assert "5 objects" in cli("detect", july, *options, "--overwrite")[1]
    with Project.open(target) as project:
        project.reject(1)
    assert "holds your work" in refused("detect", june, *options, "--overwrite")
    assert ships_in(target) == {"": 4}


def test_a_tile_that_is_deleted_after_its_search_is_named_and_still_counts(tmp_path, cli, detect):
    flight(tmp_path / "in" / "a_2020.tif", 3)
    gone = flight(tmp_path / "in" / "deeper" / "b_2020.tif", 5, left=400)
    job = tmp_path / "job.skytally"
    assert "8 objects" in cli(*detect(tmp_path / "in"))[1]
    gone.unlink()
    for command in (detect(tmp_path / "in"), ("count", job, "-o", tmp_path / "a.csv")):
        code, out, error = cli(*command)
        assert (code, "8 objects" in out, "the disk: b_2020.tif" in error) == (0, True, True)
    skytally.report(job, tmp_path / "a.html")
    assert "the disk: b_2020.tif" in Page(tmp_path / "a.html").text


def test_partial_counts_are_drawn_and_joined_only_on_the_same_ground(tmp_path):
    paths = [flight(tmp_path / f"a_{2016 + n}.tif", n + 2) for n in range(3)]
    search(project := Project.create(paths))
    for survey, left in zip(project.surveys, (0, 200, 0), strict=True):
        survey.mark_obscured(shapely.box(left, 300, left + 100, 380), pixels=True)
    points = count_job(project).trend()
    assert [[p.date for p in line] for line in trend_lines(points)] == [
        [],
        ["2016", "2018"],
        ["2017"],
    ]
    with trend_chart(points, project.colours) as figure:
        drawn = [(list(line.get_ydata()), line.get_mfc()) for line in figure.axes[0].lines[1:]]
    assert drawn == [([2, 4], "none"), ([3], "none")]


def test_a_summary_lists_only_the_commonest_classes():
    text = tally({f"class {n}": n for n in range(9001)})
    assert text.endswith("9,000 class 9000 and 8,976 more classes)") and len(text) < 600


def test_a_job_with_nothing_in_it_still_gets_its_chart(cli, bright, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenes = [save(f"sea_{year}.tif", paint(200, 200)) for year in (2020, 2024)]
    assert cli("detect", *scenes, "-o", "job.skytally", "--model", bright)[0] == 0
    assert cli("count", "job.skytally", "-o", "counts.csv", "--chart", "trend.svg")[0] == 0
    assert "ship" in (tmp_path / "trend.svg").read_text("utf-8")
