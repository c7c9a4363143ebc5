import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The real imagery, which lies beside the checkout and is not part of it."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("REQUIRE_DATA") else pytest.skip)(f"no imagery in {DATA}")
    return DATA
