"""What the plugin remembers, and where it keeps things."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QStandardPaths

ROOT = Path(__file__).parents[1]
RESOURCES = ROOT / "resources"
T = TypeVar("T")


def recall(key: str, default: T) -> T:
    value: T = QgsSettings().value(f"groundshift/{key}", default, type=type(default))
    return value


def remember(key: str, value: object) -> None:
    QgsSettings().setValue(f"groundshift/{key}", value)


def results_folder() -> Path:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(recall("results", "") or Path(documents or Path.home(), "Groundshift"))
