import os
import threading

import pytest
from hypothesis import HealthCheck, settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # as in training, though a test may import torch first
if "DISPLAY" not in os.environ:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import synthetic
from skytally._util.folders import BUNDLED_MODELS
from skytally.catalog.card import CARD, GRAPH, write_card
from skytally.cli import main
from skytally.inference.runtime import CpuRuntime

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A user's data folder for each test, and a check that no thread of ours outlives it."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SKYTALLY_HOME", str(folder))
    yield folder
    assert not [t.name for t in threading.enumerate() if t.name.startswith("skytally")]


@pytest.fixture
def bright(home, monkeypatch):
    """Installs the model `bright`, which finds painted rectangles exactly."""
    folder = home / "models" / "bright"
    folder.mkdir(parents=True)
    (folder / GRAPH).write_bytes((BUNDLED_MODELS / "general" / GRAPH).read_bytes())
    write_card(synthetic.CARD, folder / CARD)
    monkeypatch.setattr(CpuRuntime, "detect", synthetic.BrightRuntime.detect)
    return "bright"


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return (code, *capsys.readouterr())

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must fail with one line, and returns the line."""

    def run(*arguments):
        code, _, error = cli(*arguments)
        (line,) = [line for line in error.splitlines() if line.startswith("skytally: ")]
        assert code == 1
        assert error.endswith(line + "\n")
        return line

    return run
