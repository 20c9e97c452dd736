import pytest

from driver import BOATS, Driver
from skytally import Project
from synthetic import paint, record, save


@pytest.fixture
def new_window(qtbot):
    drivers = []
    yield lambda: drivers.append(Driver(qtbot)) or drivers[-1]
    for driver in drivers:
        driver.quit()


@pytest.fixture
def app(new_window):
    return new_window()


@pytest.fixture
def harbour(tmp_path):
    """A project of five boats in a row, with ids 1 to 5."""
    scene = save(tmp_path / "harbour.tif", paint(600, 400, BOATS))
    with Project.create(scene, tmp_path / "harbour.skytally") as project:
        record(project, BOATS, [0.95, 0.9, 0.8, 0.6, 0.42])
    return project.path
