"""Where the private engines live: a short path, outside the plugin folder that an upgrade wipes."""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path

from ..settings import RESOURCES

REQUIREMENTS = RESOURCES / "engine" / "requirements.txt"
CONSTRAINTS = RESOURCES / "engine" / "constraints.txt"
READY = "passed-self-test"


def engines_home() -> Path:
    if given := os.environ.get("GROUNDSHIFT_HOME"):
        return Path(given)
    home = str(Path.home())
    if sys.platform == "win32" and not home.isascii():
        # Several of the engine's libraries cannot load their DLLs from such a path.
        return Path(
            os.environ["PROGRAMDATA"],
            f"Groundshift-{hashlib.sha256(home.encode()).hexdigest()[:6]}",
        )
    return Path(home, ".groundshift")


def wanted_engine() -> Path:
    """Named for its requirements, so an upgrade that leaves them alone keeps its engine."""
    words = (
        REQUIREMENTS.read_text(encoding="utf-8") + CONSTRAINTS.read_text(encoding="utf-8")
    ).split()
    return engines_home() / f"e{hashlib.sha256(' '.join(words).encode()).hexdigest()[:8]}"


def python_in(engine: Path) -> Path:
    return engine / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def ready_engines() -> list[Path]:
    return sorted(
        (mark.parent for mark in engines_home().glob(f"e*/{READY}")),
        key=lambda e: e != wanted_engine(),
    )


def installed_python() -> str | None:
    """An older engine serves until the wanted one has passed its self-test."""
    return next((str(python_in(engine)) for engine in ready_engines()), None)
