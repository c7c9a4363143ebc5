"""The architecture registry. Every module in this folder is imported, so a new one is one file."""

import importlib
import pkgutil
from typing import Any

from .base import ARCHITECTURES, Network

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_module.name}", __name__)


def create_network(architecture: str, bands: int, **options: Any) -> Network:
    """An untrained network; `pretrained=True` downloads its encoder's starting weights."""
    if architecture not in ARCHITECTURES:
        known = ", ".join(sorted(ARCHITECTURES))
        raise ValueError(f"unknown architecture {architecture!r}; known: {known}")
    return ARCHITECTURES[architecture](bands=bands, **options)
