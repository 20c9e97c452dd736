"""Every number that the product states, against the account that each random job keeps."""

import random
import re
from collections import Counter

import geopandas
import pandas
import pytest

import skytally
from random_deliveries import DELIVERY_MOVES, Delivery, spots_of
from random_jobs import HOLES, MOVES, SITE_M2, SITES, Job, band_at
from report_page import Page


def zones_of(account):
    rest = SITES.difference(*account.zones.values())
    return account.zones | {"(no zone)" if account.zones else "(whole scene)": rest}


def check_objects(job, frame):
    account = job.account
    assert sorted(zip(job.site_of(frame), frame["class"], frame.status, strict=True)) == sorted(
        (site, name, account.boxes[site].status) for site, name in account.counted().items()
    )


def check_table(account, table):
    zones, counted, expected = zones_of(account), account.counted(), {}
    for (zone, sites), name in ((z, n) for z in zones.items() for n in account.classes):
        own = [site for site in sites if counted.get(site) == name]
        for band in set(map(band_at, own)):
            homes = [[z for z in zones if s in zones[z]] for s in own if band_at(s) == band]
            shared, once = sum(len(h) > 1 for h in homes), sum(h[0] == zone for h in homes)
            expected[zone, name, band] = len(homes), shared, once
        if not own and account.surveyed(name) & sites:
            expected[zone, name, "any"] = 0, 0, 0
    rows = [row for row in table.to_dict("records") if zones[row["zone"]]]
    assert expected == {
        (row["zone"], row["class"], row["length_m"]): (
            row["count"],
            row["shared"],
            row["count_once"],
        )
        for row in rows
        if pandas.notna(row["count"])
    }
    for row in rows:
        assert row["surveyed_percent"] / 100 == account.share(zones[row["zone"]], row["class"])


def check_project(job):
    account, frame = job.account, job.project.objects()
    check_objects(job, frame)
    assert job.project.counts() == account.counts()
    check_table(account, skytally.count(job.project))
    areas = frame.attrs["skytally"]["surveyed_m2_by_class"]
    assert {name: area / SITE_M2 / len(SITES) for name, area in areas.items()} == {
        name: account.share(SITES, name) for name in account.classes if account.surveyed(name)
    }


def check_deliverables(job, cli):
    account, path = job.account, job.project.path
    counted = account.counted()
    for command, suffix in (("export", ".gpkg"), ("count", ".csv")):
        code, out, _ = cli(command, path, "-o", path.with_suffix(suffix))
        assert (code, int(out.split()[0])) == (0, len(counted))
        stated = {name: int(count) for count, name in re.findall(r"(\d+) (plane|ship|pool)", out)}
        assert stated == Counter(counted.values())
    check_objects(job, geopandas.read_file(path.with_suffix(".gpkg")))
    check_table(account, pandas.read_csv(path.with_suffix(".csv")))

    assert cli("report", path, "-o", path.with_suffix(".html"))[0] == 0
    tables = Page(path.with_suffix(".html")).tables
    *classes, total = tables["classes"][1:]
    assert {row[0]: int(row[1]) for row in classes if row[1] != "–"} == account.counts()
    assert all(float(row[4][:-1]) / 100 == account.share(SITES, row[0]) for row in classes)
    reviewed = sum(account.boxes[site].status != "detected" for site in counted)
    assert total[1:3] == [str(len(counted)), str(reviewed)]
    headings, *rows = tables.get("zones", [[]])
    for row in rows:
        sites, cells = zones_of(account).get(row[0], SITES), dict(zip(headings, row, strict=True))
        found = Counter(name for site, name in counted.items() if site in sites)
        for name in cells.keys() & account.classes:
            is_known = found[name] or account.surveyed(name) & sites
            assert cells[name].split()[0] == (str(found[name]) if is_known else "–") or not sites
        assert cells["All"] == str(found.total()) or not (found or account.surveyed() & sites)


def check_changes(before, after):
    dates, expected = (before.account, after.account), {}
    for own, other, change in ((*dates, "gone"), (*dates[::-1], "appeared")):
        for site, name in own.counted().items():
            is_observed = site in own.surveyed() & other.surveyed(name)
            expected[site] = change if is_observed else "unobserved"
            if site in other.counted(leeway=0.4):
                expected[site] = "unchanged"
    comparison = skytally.compare(before.project, after.project, offset=(0, 0))
    frame = comparison.objects()
    assert sorted(zip(after.site_of(frame), frame.change, strict=True)) == sorted(expected.items())
    assert +Counter(comparison.totals()) == Counter(expected.values())


@pytest.mark.parametrize("seed", range(6))
def test_every_number_of_a_random_job_on_two_dates(cli, tmp_path, seed):
    rng, jobs = random.Random(seed), []
    for date, name in enumerate(("may", "june")):
        job = Job(tmp_path, name, rng, HOLES[(seed + date) % 3], *jobs)
        for move in [Job.run, *rng.choices(list(MOVES), MOVES.values(), k=20)]:
            job.play(move)
            check_project(job)
        check_deliverables(job, cli)
        jobs.append(job)
    check_changes(*jobs)


def check_delivery(job):
    project, dates = job.project, sorted({tile.date for tile in job.tiles.values()})
    frame = project.objects(rejected=True)
    stated = sorted(zip(job.keys_of(frame), frame.status, strict=True))
    assert (project.dates, stated) == (dates, sorted(job.objects().items()))
    assert {date: own.get("ship", 0) for date, own in project.counts_by_date().items()} == {
        date: len(job.counted(date)) for date in dates
    }
    shown = set().union(*(spots_of(tile.slot) for tile in job.tiles.values()))
    rest = {"(no zone)" if job.zones else "(whole scene)": shown.difference(*job.zones.values())}
    table = skytally.count(project).query("`class` == 'ship'")
    for (date, zone), rows in table.groupby(["date", "zone"]):
        spots = (job.zones | rest)[zone]
        count, surveyed = len(job.counted(date) & spots), job.surveyed(date) & spots
        if spots:
            assert rows["count"].sum() == count
            assert rows["count"].notna().any() == bool(count or surveyed)
            share = len(surveyed) / len(spots)
            assert rows.surveyed_percent.max() / 100 == pytest.approx(share, abs=0.002)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(5))
def test_every_number_of_a_random_job_of_many_scenes_and_dates(bright, tmp_path, seed):
    job, moves = Delivery(tmp_path, rng := random.Random(seed)), DELIVERY_MOVES
    for move in [Delivery.run, *rng.choices(list(moves), moves.values(), k=25)]:
        job.play(move)
        check_delivery(job)
