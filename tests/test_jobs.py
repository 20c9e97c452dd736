"""Projects of many scenes and dates."""

import shutil
from itertools import islice

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from rasterio import Affine
from rasterio.transform import from_origin

import skytally
from deliveries import cut, reproject
from skytally import Audit, Project, SkytallyError
from skytally.analysis.counts import count_job
from skytally.catalog.models import find_model
from skytally.project.records import MapZone, Zone
from skytally.workflows.search import RunSettings, Searcher
from synthetic import GRID, UTM, WATER, corners_of, model_of, paint, record, save

# Some lie on the seams of three by three tiles, which are at 300 and 600.
BOATS = [(x, y, 30, 8, x + y) for y in range(100, 900, 100) for x in range(100, 900, 100)]
CHILE = {"crs": "EPSG:32719", "transform": from_origin(300_000, 6_300_000, 0.5, 0.5)}


def picture(boxes=BOATS, side=900, seed=0):
    pixels = paint(side, side, boxes)
    ground = np.random.default_rng(seed).integers(30, 90, (side // 4, side // 4), np.uint8)
    return np.where(pixels[0] == WATER, ground.repeat(4, 0).repeat(4, 1), pixels)


def search(project):
    with Searcher(RunSettings(find_model("bright"))) as searcher:
        tasks = searcher.plan(project)
        assert searcher.run(project, tasks=tasks) == []
    return tasks


def places(frame):
    centres = frame.to_crs(UTM).centroid
    return sorted(
        zip((2 * (centres.x - 5e5)).round(), (2 * (4e6 - centres.y)).round(), strict=True)
    )


def state(project):
    frame = project.objects(rejected=True, crs=UTM).sort_values("id")
    return [
        *zip(frame.id, frame.status, frame.note.fillna(""), frame.centroid.x.round(2), strict=True)
    ]


def surveyed_m2(project, date=None):
    return project.provenance(date)["surveyed_m2"]


@pytest.fixture
def tiles(tmp_path, bright):
    (tmp_path / "tiles").mkdir()
    return cut(tmp_path / "tiles", picture())


@pytest.fixture
def dates(tmp_path, bright):
    """A port on three dates, and a site in Chile on the first two."""
    (folder := tmp_path / "dates").mkdir()
    boats = [(50 + 50 * i, 100, 30, 8, 90) for i in range(6)]
    for year, count in ((2016, 6), (2018, 4), (2020, 5)):
        save(folder / f"port_{year}.tif", picture(boats[:count], 400))
    for year, count in ((2016, 1), (2018, 2)):
        save(folder / f"chile_{year}.tif", picture(boats[:count], 400), **CHILE)
    return folder


@pytest.mark.parametrize("overlap", [0, 130])
def test_tiles_are_one_job_that_agrees_with_the_whole_scene(tmp_path, bright, cli, overlap):
    (folder := tmp_path / "tiles").mkdir()
    cut(folder, picture(), overlap=overlap)
    code, out, _ = cli("detect", folder, "-o", tmp_path / "all.gpkg", "--model", bright)
    assert (code, out[:20]) == (0, "9 scenes: 64 objects")
    frame = geopandas.read_file(tmp_path / "all.gpkg")
    assert places(frame) == sorted(box[:2] for box in BOATS)
    assert frame.length_m.tolist() == pytest.approx([15] * 64, abs=0.5)
    assert (frame.scene.nunique(), frame.date.isna().all()) == (9, True)


def test_scenes_of_other_crs_and_pixel_size_join_the_mosaic(tmp_path, bright):
    paths = cut(tmp_path, picture(), overlap=40)
    reproject(paths[0], "EPSG:32634")
    reproject(paths[4], size=0.3)
    frame = skytally.detect(paths, model=bright, date="2024")
    assert np.array(places(frame)).shape == (64, 2)
    assert set(frame.date) == {"2024"}


def test_only_new_ground_is_searched_and_corrections_stay(tiles):
    project = Project.create(tiles[4:6])
    search(project)
    first = project.objects().query("length_m > 14.5").id.tolist()
    project.reject(first[0])
    project.set_note(first[1], "moored")
    project.mark_checked([0])
    project.survey.add_zones([Zone("berth", shapely.box(50, 50, 150, 150).wkt)])
    before = state(project)

    assert project.add_scenes(tiles) == [3, 4, 5, 6, 7, 8, 9]
    assert state(project) == before
    assert project.survey.zones[1].outline == shapely.box(350, 350, 450, 450).wkt
    assert project.checked_cells == {4}
    assert any("Not wholly searched: r0c0.tif" in caveat for caveat in project.caveats())
    (task,) = search(project)
    assert not task.area.intersects(shapely.box(440, 440, 900, 460))
    assert search(project) == []
    assert len(project.objects(rejected=True)) == len(BOATS)
    assert (project.note(first[1]), surveyed_m2(project)) == ("moored", pytest.approx(450**2, 1e-3))
    assert project.undo() and project.undo()
    assert (state(project), len(project.scenes), project.checked_cells) == (before, 2, {0})


def test_a_scene_is_removed_with_its_objects_and_comes_back_by_undo(tiles, tmp_path, cli):
    with Project.create(tiles, tmp_path / "a.skytally") as project:
        search(project)
        before = state(project)
        project.remove_scenes(["r0c0.tif", tiles[1], 3])
        assert places(project.objects()) == sorted(box[:2] for box in BOATS if box[1] >= 300)
        assert surveyed_m2(project) == pytest.approx(450 * 300, 1e-3)
        with pytest.raises(SkytallyError, match="at least one scene"):
            project.remove_scenes(project.scenes)
        assert project.undo() and state(project) == before
    code, out, _ = cli("scenes", project.path, "--remove", "r2c2.tif")
    assert (code, len(out.splitlines())) == (0, 8)
    assert len(Project.open(project.path).objects()) == 60


def test_a_change_of_date_loses_nothing(tmp_path, bright):
    project = Project.create(cut(tmp_path, picture(), overlap=130), date="2020")
    search(project)
    project.reject(project.objects().id[0])
    project.mark_checked([0])
    project.mark_obscured(shapely.box(10, 10, 60, 60), pixels=True)
    (audit := Audit(project)).start(1)
    audit.finish_cell()
    before, area = state(project), surveyed_m2(project)

    project.set_date(project.scenes, "2021-05")
    assert (project.dates, audit.done, audit.is_stale) == (["2021-05"], 1, False)
    project.set_date([1, 5], "2019")
    assert state(project) == before
    assert surveyed_m2(project, "2019") + surveyed_m2(project, "2021-05") == pytest.approx(
        area, 1e-4
    )
    search(project)  # what the two scenes hid of the others is now in sight
    assert sum(counts["ship"] for counts in project.counts_by_date().values()) > 64
    project.set_date([1, 5], "2021-05")
    assert (project.counts()["ship"], project.checked_cells) == (63, {0})
    assert surveyed_m2(project) == pytest.approx(area, 1e-4)
    assert project.coverage.obscured.area == 50 * 50


def test_undated_scenes_that_differ_are_never_merged_silently(tmp_path, bright, refused):
    paths = [save(tmp_path / f"{n}.tif", picture(BOATS[i::2], seed=i)) for i, n in enumerate("ab")]
    command = "detect", *paths, "-o", tmp_path / "a.skytally", "--model", bright
    assert "a.tif and b.tif show the same ground differently" in refused(*command)
    assert not (tmp_path / "a.skytally").exists()
    project = Project.create(paths, dates={paths[0]: "2020"})
    assert project.dates == ["", "2020"]
    with pytest.raises(SkytallyError, match="would mix their objects"):
        project.set_date(1, "")
    assert "both would have the date 2024-05-01" in refused(*command, "--date", "2024-05-01")


def test_a_date_for_a_folder_leaves_the_dates_that_its_files_state(dates):
    shutil.copy(dates / "port_2020.tif", dates / "port.tif")
    project = Project.create(dates, date="2022")
    assert project.add_scenes(dates, date="2022") == []
    assert project.dates == ["2016", "2018", "2020", "2022"]


@pytest.mark.parametrize("fault", ["junk", "missing", "truncated"])
def test_one_bad_scene_is_named_and_stops_nothing_else(tiles, tmp_path, cli, fault):
    target, whole = tmp_path / "a.skytally", tiles[8].read_bytes()
    if fault == "missing":
        Project.create(tiles, target).close()
        tiles[8].unlink()
    else:
        tiles[8].write_bytes(b"junk" if fault == "junk" else whole[: len(whole) // 20])
    command = "detect", tiles[0].parent, "-o", target, "--model", "bright"
    code, _, error = cli(*command)
    assert (code, error.count("r2c2.tif") > 0, "Traceback" in error) == (1, True, False)
    with Project.open(target) as project:
        assert {box[:2] for box in BOATS if min(box[:2]) < 600} <= set(places(project.objects()))
        assert not project.surveyed().contains(shapely.Point(750, 750))
        assert "r2c2.tif" in project.caveats()[0]
    tiles[8].write_bytes(whole)
    assert cli(*command, "--relink")[0] == 0
    with Project.open(target) as project:
        assert (project.counts()["ship"], project.caveats()) == (64, [])


def test_a_site_that_cannot_be_searched_stops_no_other(dates):
    project = Project.create(dates)
    (dates / "chile_2016.tif").unlink()
    with pytest.warns(UserWarning, match="chile") as caught:
        frame = skytally.detect(project, model="bright")
    assert "chile_2016.tif" in str(caught[0].message)
    assert frame.date.value_counts().to_dict() == {"2016": 6, "2018": 6, "2020": 5}
    assert project.undo() and project.objects().empty


def test_dates_are_counted_exported_and_compared_apart(dates, tmp_path, cli):
    job = tmp_path / "job.skytally"
    code, out, _ = cli("detect", dates, "-o", job, "--model", "bright")
    assert (code, out.splitlines()[:3]) == (
        0,
        ["2016: 7 objects (7 ship)", "2018: 6 objects (6 ship)", "2020: 5 objects (5 ship)"],
    )
    with Project.open(job) as project:
        assert [(site.name, len(site.surveys)) for site in project.sites] == [
            ("chile", 2),
            ("port", 3),
        ]
        with pytest.raises(SkytallyError, match="several dates"):
            project.counts()
        assert project.objects().crs == "EPSG:4326"
    assert cli("export", job, "-o", tmp_path / "a.gpkg", "--date", "2018")[1].startswith(
        "6 objects"
    )
    assert set(geopandas.read_file(tmp_path / "a.gpkg").scene) == {
        "chile_2018.tif",
        "port_2018.tif",
    }

    table = skytally.count(job).query("`class` == 'ship'")
    assert table[["date", "count", "surveyed_percent"]].to_numpy().tolist() == [
        ["2016", 7, 100],
        ["2018", 6, 100],
        ["2020", 5, 50],
    ]
    changes = {"unchanged": 5, "appeared": 1, "gone": 2, "unobserved": 0}
    assert skytally.compare(job, dates=("2016", "2018")).totals() == changes
    code, out, error = cli("compare", job, "--dates", "2018", "2020", "-o", tmp_path / "b.gpkg")
    assert out.startswith("4 unchanged, 1 appeared, 0 gone, 2 unobserved")
    assert "chile: Only one date shows it." in error
    assert geopandas.read_file(tmp_path / "b.gpkg").id.tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_a_zone_that_a_date_only_partly_shows_is_marked(dates, tmp_path, cli):
    save(dates / "port_2022.tif", picture([(50, 100, 30, 8, 90)], 400)[:, :, :200])
    zones = geopandas.GeoDataFrame(
        {"name": ["quay"]}, geometry=[shapely.box(5e5, 4e6 - 100, 5e5 + 200, 4e6)], crs=UTM
    )
    zones.to_crs(4326).to_file(tmp_path / "zones.geojson")
    with Project.create(dates, job := tmp_path / "job.skytally") as project:
        search(project)
        project.add_zones([MapZone("quay", zones.geometry[0].wkt, UTM)])
        trend = count_job(project).trend()
    assert [(p.date, p.count, p.is_partial) for p in trend] == [
        ("2016", 6, False),
        ("2018", 4, False),
        ("2020", 5, False),
        ("2022", 1, True),
    ]
    outputs = "-o", tmp_path / "a.csv", "--chart", tmp_path / "a.svg"
    code, _, error = cli("count", job, "--zones", tmp_path / "zones.geojson", *outputs)
    assert (code, "1 zone on 2022: not wholly surveyed" in error) == (0, True)
    rows = pandas.read_csv(tmp_path / "a.csv").query("zone == 'quay' and `class` == 'ship'")
    assert rows["count"].tolist() == [6, 4, 5, 1]
    assert "<svg" in (tmp_path / "a.svg").read_text()


def test_one_audit_covers_every_site_of_its_date(dates):
    search(project := Project.create(dates))
    audit, seen = Audit(project, "2018"), set()
    audit.start(0)
    missed = project.sites[0].surveys["2018"].add(corners_of((222, 333, 30, 8, 0)), "ship")
    while survey := audit.next_survey:
        seen.add(survey.label)
        audit.finish_cell()
    estimate = audit.estimates()["ship"]
    assert (seen, estimate.low, estimate.high) == ({"chile (2018)", "port (2018)"}, 7, 7)
    assert (project.survey_of(missed).date, Audit(project).plan) == ("2018", None)
    assert set(project.objects().query("date != '2018'").status) == {"detected"}


def test_the_edits_of_a_gis_reach_their_own_site_and_date(dates, tmp_path):
    search(project := Project.create(dates))
    project.export(tmp_path / "a.gpkg")
    # The port's grid moves after the export.
    west = GRID * Affine.translation(-400, 0)
    project.add_scenes(save(tmp_path / "west_2016.tif", picture([], 400), transform=west))
    frame = geopandas.read_file(tmp_path / "a.gpkg")
    port, chile = (frame.index[frame.scene == f"{name}_2016.tif"] for name in ("port", "chile"))
    frame.loc[port[1], "class"] = "ferry"
    drawn = frame.loc[[port[0]], ["class", "geometry"]].assign(date="2020")
    drawn.geometry = drawn.translate(0, -0.0005)
    pandas.concat([frame.drop(chile), drawn]).to_file(tmp_path / "b.gpkg")
    with pytest.raises(SkytallyError, match="lacks 1 of the boxes"):
        project.import_boxes(tmp_path / "b.gpkg")
    assert len(project.import_boxes(tmp_path / "b.gpkg", absent="reject")) == 3
    assert [own["ship"] for own in project.counts_by_date().values()] == [5, 6, 6]
    assert project.counts("2016")["ferry"] == 1


def test_the_area_of_interest_belongs_to_the_job(dates):
    project = Project.create(dates)
    project.sites[1].surveys["2020"].set_area(shapely.box(0, 0, 175, 400))
    search(project)
    assert [own.get("ship") for own in project.counts_by_date().values()] == [3, 3, 3]
    assert project.sites[0].surveys["2016"].area.is_empty


def test_a_moved_delivery_is_known_again(tiles, tmp_path):
    search(project := Project.create(tiles))
    moved = shutil.move(tiles[0].parent, tmp_path / "elsewhere")
    assert len(project.missing_scenes()) == 9
    assert (project.add_scenes(moved), project.missing_scenes(), search(project)) == ([], {}, [])


def test_a_job_over_dask_gives_the_same_objects(dates, tiles):
    distributed = pytest.importorskip("distributed")
    local = skytally.detect([dates, *tiles], model="bright")
    with distributed.LocalCluster(
        1,
        threads_per_worker=2,
        processes=False,
        dashboard_address=None,
        protocol="tcp://",
        host="127.0.0.1",
    ) as cluster:
        spread = skytally.detect(
            [dates, *tiles], model="bright", scheduler=cluster.scheduler_address
        )
    assert (len(spread), spread.equals(local)) == (64 + 18, True)


def test_one_object_that_two_models_name_differently_counts_once(tmp_path):
    project = Project.create(save(tmp_path / "a.tif", paint(400, 400)))
    boxes = BOATS[:3]
    record(project, boxes, [0.9, 0.5, 0.1], model=model_of("ship"))
    for _ in range(2):
        record(project, boxes, [0.6, 0.8, 0.7], model=model_of("yacht"))
        assert project.counts() == {"ship": 1, "yacht": 2}
    record(project, boxes, [0.9, 0.5, 0.1], model=model_of("ship"))
    assert project.counts() == {"ship": 1, "yacht": 2}
    project.set_thresholds({"yacht": 1})
    assert project.counts() == {"ship": 2, "yacht": 0}
    project.accept(2)
    project.set_thresholds({"yacht": 0.4})
    assert project.counts() == {"ship": 2, "yacht": 1}


def test_outlines_that_cross_themselves_keep_both_lobes(tmp_path):
    project = Project.create(save(tmp_path / "a.tif", paint(400, 400)))
    survey, bow = project.survey, shapely.Polygon([(0, 0), (200, 200), (200, 0), (0, 200)])
    survey.set_area(bow)
    survey.add_zones([Zone("bow", bow.wkt)])
    survey.mark_obscured(bow, pixels=True)
    shapes = survey.area, shapely.from_wkt(survey.zones[1].outline), survey.coverage.obscured
    assert [(shape.is_valid, shape.area) for shape in shapes] == [(True, 20_000)] * 3


def test_a_project_is_never_saved_over_its_scene(tiles):
    before = tiles[3].read_bytes()
    with pytest.raises(SkytallyError, match="one of the inputs"):
        Project.create(tiles).save_as(tiles[3], overwrite=True)
    assert tiles[3].read_bytes() == before


def test_detect_tells_of_a_gap_in_the_imagery(tmp_path, bright, cli):
    pixels = picture()
    pixels[:, 200:500, 200:500] = 0
    scene = save(tmp_path / "a.tif", pixels, nodata=0)
    _, _, error = cli("detect", scene, "-o", tmp_path / "a.gpkg", "--model", bright)
    assert error.count("is a gap in the imagery") == 1


def test_events_say_what_changed(tiles):
    project, events = Project.create(tiles[:1]), []
    project.history.subscribe(events.append)
    added = project.add(corners_of(BOATS[0]), "ship")
    project.set_note(added, "x")
    project.undo()
    project.add_scenes(tiles[1])
    assert [event.topics for event in events[:3]] == [{"objects", "classes"}, {"notes"}, {"notes"}]
    assert (events[0].ids.tolist(), "scenes" in events[3].topics) == ([added], True)


def test_an_export_of_several_dates_is_never_imported_as_one(dates, tmp_path):
    search(job := Project.create(dates))
    job.export(tmp_path / "all.gpkg")
    assert len(Project.create(dates / "port_2018.tif").import_boxes(tmp_path / "all.gpkg")) == 4
    with pytest.raises(SkytallyError, match="none of them is the project's"):
        Project.create(dates / "port_2018.tif", date="2024").import_boxes(tmp_path / "all.gpkg")


def test_an_interrupted_job_resumes_where_it_stopped(dates, tiles, monkeypatch):
    monkeypatch.setattr("skytally.inference.runtime.Runtime.tile", 256)
    project, sizes = Project.create([dates, *tiles], date="2017"), []

    def interrupt(pipeline):
        sizes.append(len(pipeline))
        if pipeline.scene.name.startswith("r0c0") and not pipeline.resumed:
            yield from islice(pipeline, 2)
            raise KeyboardInterrupt
        yield from pipeline

    searcher = Searcher(RunSettings(find_model("bright")))
    with pytest.raises(KeyboardInterrupt):
        searcher.run(project, interrupt)
    assert searcher.resumes(project.surveys_on("2017")[0])
    searcher.run(project, interrupt)
    assert (len(sizes), sizes[3]) == (len(project.surveys) + 1, sizes[2] - 2)
    assert [own["ship"] for own in project.counts_by_date().values()] == [7, 64, 6, 5]
    assert (project.caveats(), searcher.plan(project)) == ([], [])
