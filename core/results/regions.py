"""Connected regions of change, traced block by block and joined across the blocks' borders.

Only regions that reach the row of blocks being read are held in memory.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
import shapely

from ..arrays import Array
from ..imagery.box import Box
from ..inference.chunk import NODATA
from ..inference.kinds import KINDS
from ..parallel import cores, in_order
from . import rasters
from .outlines import outline

BLOCK = 2048
WORKERS = 4
Keep = Callable[[Array, Array], Array]

# Columns of Region.sums. A series adds three for each date: seen, changed, sum of probability.
PIXELS, PROBABILITY, UNCERTAINTY, KIND = range(4)
TIMELINE = KIND + len(KINDS)


@dataclass
class Region:
    parts: list[shapely.Polygon]  # in pixel coordinates
    sums: Array
    peak: int
    joined_to: "Region | None" = None

    @property
    def root(self) -> "Region":
        region = self
        while region.joined_to:
            region = region.joined_to
        return region

    @property
    def shape(self) -> shapely.Polygon:
        return self.parts[0] if len(self.parts) == 1 else shapely.union_all(self.parts)


def join(first: Region, second: Region) -> None:
    large, small = sorted([first.root, second.root], key=lambda region: -len(region.parts))
    if large is not small:
        large.parts += small.parts
        large.sums = large.sums + small.sums
        large.peak = max(large.peak, small.peak)
        small.parts, small.joined_to = [], large


def join_along(one: Array, other: Array) -> None:
    """Each is the Region, or None, of every pixel on one side of a border."""
    for index in np.flatnonzero(one.astype(bool) & other.astype(bool)):
        join(one[index], other[index])


def measure(owners: Array, count: int, values: list[Array], level: int) -> Array:
    """The sums of every region, from the probability, uncertainty, kind and dates of its pixels."""
    probability, uncertainty, kinds, *dates = values
    columns = [None, probability, uncertainty, *(kinds == kind for kind in range(len(KINDS)))]
    for date in dates:
        seen = date != NODATA
        columns += [seen, seen & (date >= level), date * seen]
    return np.column_stack([np.bincount(owners, column, count) for column in columns])


class Traced(NamedTuple):
    """The regions of one block."""

    box: Box
    whole: list[Region]
    cut: list[Region]  # by its border
    edges: list[Array]  # the Region, or None, of each pixel of its top, bottom, left and right


def extents(owners: Array, count: int, positions: Array) -> list[slice]:
    low, high = np.full(count, positions.max()), np.zeros(count, positions.dtype)
    np.minimum.at(low, owners, positions)
    np.maximum.at(high, owners, positions)
    return list(map(slice, low.tolist(), (high + 1).tolist()))


def trace_block(folder: Path, level: int, keep: Keep, box: Box) -> Traced:
    def read(name: str) -> Array:
        with rasterio.open(folder / name) as dataset:
            return dataset.read(window=box.window)

    (probability,) = read(rasters.PROBABILITY)
    mask = (probability >= level) & (probability != NODATA)
    count, ids = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    edges = ids[0], ids[-1], ids[:, 0], ids[:, -1]
    regions, on_border = np.full(count, None), np.zeros(count, bool)
    on_border[np.concatenate(edges)] = True
    if count > 1:
        at = np.flatnonzero(mask)
        owners = ids.ravel()[at]
        names = [rasters.UNCERTAINTY, rasters.KIND]
        names += [rasters.TIMELINE] * (folder / rasters.TIMELINE).exists()
        values = [band.ravel()[at] for band in chain([probability], *map(read, names))]
        sums = measure(owners, count, values, level)
        peaks = np.zeros(count, np.uint8)
        np.maximum.at(peaks, owners, values[0])
        rows, columns = (extents(owners, count, part) for part in np.divmod(at, box.shape[1]))
        for n in (np.flatnonzero((on_border | keep(sums[:, PIXELS], peaks))[1:]) + 1).tolist():
            own = ids[rows[n], columns[n]] == n
            shape = outline(own, box.left + columns[n].start, box.top + rows[n].start)
            regions[n] = Region([shape], sums[n].copy(), int(peaks[n]))
    whole, cut = (list(filter(None, regions[chosen])) for chosen in (~on_border, on_border))
    return Traced(box, whole, cut, [regions[edge] for edge in edges])


def find_regions(
    folder: Path, level: int, keep: Keep, advance: Callable[[float], None], block: int = BLOCK
) -> Iterator[list[Region]]:
    """Batches of the regions at or above `level` that `keep(pixels, peak)` accepts."""
    with rasterio.open(folder / rasters.PROBABILITY) as dataset:
        scene = Box(0, 0, *dataset.shape)
    above = np.full(scene.right, None)
    beside = above[:0]
    unfinished: list[Region] = []
    trace = partial(trace_block, folder, level, keep)
    with closing(in_order(trace, scene.split(block), min(cores(), WORKERS))) as blocks:
        for box, whole, cut, (top, bottom, left, right) in blocks:
            yield whole
            unfinished += cut
            join_along(above[box.left : box.right], top)
            if box.left:
                join_along(beside, left)
            above[box.left : box.right], beside = bottom, right
            if box.right == scene.right:
                growing = {id(r.root) for r in above if r} if box.bottom < scene.bottom else set()
                roots = [region for region in unfinished if not region.joined_to]
                unfinished = [region for region in roots if id(region) in growing]
                yield [
                    r
                    for r in roots
                    if id(r) not in growing and keep(r.sums[PIXELS], np.array(r.peak))
                ]
                advance(box.bottom / scene.bottom)
