import shutil
from itertools import count

import groundshift
import pytest
from groundshift.core.results.run import Run
from helpers import village, write_pair
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    return write_pair(tmp_path_factory.mktemp("village"), *village()[:2], tiled=True)


@pytest.fixture(scope="session")
def village_run(pair, tmp_path_factory):
    return groundshift.detect(*pair, tmp_path_factory.mktemp("runs") / "village")


@pytest.fixture
def run(village_run, tmp_path):
    """A copy that the test may change."""
    return Run.open(shutil.copytree(village_run.folder, tmp_path / "village"))


@pytest.fixture
def detect(tmp_path):
    numbers = count()
    return lambda before, after, **settings: groundshift.detect(
        before, after, tmp_path / f"run{next(numbers)}", **settings
    )
