import os
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import engines
import pytest
from hypothesis import HealthCheck, settings

import treecomp
from treecomp.cli.main import run
from treecomp.support import jit

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
jit.expect(jit.COMPILE_AFTER_CELLS)  # One test compares the interpreted kernels with these.
jit.reporting = nullcontext  # What a command prints must not depend on Numba's cache.


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def reference_data():
    """Public data sets, which the project does not ship. docs/development.md lists them."""
    if not os.environ.get("TREECOMP_DATA"):
        pytest.skip("TREECOMP_DATA names no folder of reference data")
    return Path(os.environ["TREECOMP_DATA"])


@pytest.fixture(scope="session")
def penguins(examples):
    return treecomp.read_table(examples / "penguins.csv")


@pytest.fixture(scope="session")
def model(penguins):
    return treecomp.learn(penguins, "species")


@pytest.fixture(scope="session")
def engine_named():
    """Starts each engine when a test first asks for it."""
    with engines.Pool() as pool:
        yield pool.get


@pytest.fixture(params=engines.NAMES)
def engine(request, engine_named):
    return engine_named(request.param)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capsys.readouterr()
        return Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def cases():
    """Small invented tables, each in a shape that users bring."""
    return ROOT / "tests" / "cases"


@pytest.fixture(scope="session")
def loans(examples):
    return treecomp.read_table(examples / "applications.csv").drop(columns=["loan_id", "opened"])
