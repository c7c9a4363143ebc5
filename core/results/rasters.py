"""The run's rasters, written chunk by chunk."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.io import DatasetWriter

from ...models.scores import LEVELS
from ..arrays import Array
from ..imagery.box import Box
from ..imagery.grid import Grid
from ..imagery.scene import Unseen
from ..inference import chunk
from ..inference.chunk import NODATA
from ..inference.plan import BLOCK

PROBABILITY = "probability.tif"
UNCERTAINTY = "uncertainty.tif"
KIND = "kind.tif"
UNSEEN = "unseen.tif"
TIMELINE = "timeline.tif"
FIRST_SEEN = "first_seen.tif"
SHARES = (PROBABILITY, UNCERTAINTY, TIMELINE)


def level(threshold: float) -> int:
    """The lowest stored byte that counts as change."""
    return max(int(np.ceil(threshold * LEVELS - 1e-6)), 1)


def create(path: Path, grid: Grid, bands: int = 1) -> DatasetWriter:
    dataset = rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=bands,
        dtype="uint8",
        crs=grid.crs,
        transform=grid.transform,
        nodata=NODATA,
        tiled=True,
        blockxsize=BLOCK,
        blockysize=BLOCK,
        interleave="band",
        photometric="minisblack",
        compress="deflate",
        zlevel=1,
        bigtiff="if_safer",
    )
    if path.name in SHARES:
        dataset.scales = [1 / LEVELS] * bands
    return dataset


def add_overviews(path: Path) -> None:
    # Opened anew for reading too, so a write that the disk refused shows as an error here.
    with rasterio.Env(ZLEVEL_OVERVIEW=1), rasterio.open(path, "r+") as dataset:
        factors = [4**n for n in range(1, 9) if n == 1 or max(dataset.shape) > 64 * 4**n]
        dataset.build_overviews(factors, Resampling.nearest)


class RasterWriter(ExitStack):
    """Also counts the pixels of each Unseen value."""

    def __init__(self, folder: Path, grid: Grid, dates: list[str | None]) -> None:
        super().__init__()
        self.counts = dict.fromkeys(Unseen, 0)
        names = {
            PROBABILITY: chunk.PROBABILITY,
            UNCERTAINTY: chunk.UNCERTAINTY,
            KIND: chunk.KIND,
            UNSEEN: chunk.UNSEEN,
        }
        self.files = [
            (self.enter_context(create(folder / name, grid)), slice(layer, layer + 1))
            for name, layer in names.items()
        ]
        if len(dates) > 2:
            timeline = self.enter_context(create(folder / TIMELINE, grid, len(dates)))
            timeline.descriptions = dates
            self.files.append((timeline, slice(chunk.TIMELINE, None)))

    def write(self, box: Box, layers: Array) -> None:
        for dataset, bands in self.files:
            dataset.write(layers[bands], window=box.window)
        unseen = layers[chunk.UNSEEN]
        for reason in Unseen if unseen.any() else [Unseen.SEEN]:
            self.counts[reason] += int(np.count_nonzero(unseen == reason.value))


def write_first_seen(folder: Path, grid: Grid, threshold: float) -> None:
    """The number, from 1, of the first date that shows change; 0 where none does."""
    draft = folder / f"draft_{FIRST_SEEN}"
    with rasterio.open(folder / TIMELINE) as timeline, create(draft, grid) as output:
        for box in grid.box.split(2 * BLOCK):
            values = timeline.read(window=box.window)
            changed = (values >= level(threshold)) & (values != NODATA)
            first = np.where(changed.any(0), changed.argmax(0) + 1, 0).astype(np.uint8)
            first[(values == NODATA).all(0)] = NODATA
            output.write(first, 1, window=box.window)
    add_overviews(draft)
    # Overwritten rather than renamed: Windows lets no file that QGIS shows be replaced.
    shutil.copyfile(draft, folder / FIRST_SEEN)
    draft.unlink()
