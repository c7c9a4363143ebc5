"""Connected regions of change, traced block by block and joined across the blocks' borders.

Only regions that reach the row of blocks being read are held in memory.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely

from ..arrays import Array
from ..imagery.box import Box
from ..inference.chunk import NODATA
from ..inference.kinds import KINDS
from . import rasters
from .outlines import outline

BLOCK = 2048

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


def find_regions(
    folder: Path,
    level: int,
    keep: Callable[[Array, Array], Array],
    advance: Callable[[float], None],
    block: int = BLOCK,
) -> Iterator[list[Region]]:
    """Batches of the regions at or above `level` that `keep(pixels, peak)` accepts."""
    names = [rasters.PROBABILITY, rasters.UNCERTAINTY, rasters.KIND]
    names += [rasters.TIMELINE] * (folder / rasters.TIMELINE).exists()
    with ExitStack() as stack:
        probabilities, *others = (stack.enter_context(rasterio.open(folder / n)) for n in names)
        whole = Box(0, 0, *probabilities.shape)
        above = np.full(whole.right, None)
        beside = above[:0]
        unfinished: list[Region] = []
        for box in whole.split(block):
            probability = probabilities.read(1, window=box.window)
            mask = cv2.inRange(probability, (level,), (NODATA - 1,))
            count, ids, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
            regions = np.full(count, None)
            if count > 1:
                at = np.flatnonzero(mask)
                owners = ids.ravel()[at]
                bands = [
                    probability,
                    *(b for other in others for b in other.read(window=box.window)),
                ]
                values = [band.ravel()[at] for band in bands]
                sums = measure(owners, count, values, level)
                peaks = np.zeros(count, np.uint8)
                np.maximum.at(peaks, owners, values[0])
                on_border = np.zeros(count, bool)
                on_border[np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]])] = True
                chosen = np.flatnonzero((on_border | keep(sums[:, PIXELS], peaks))[1:]) + 1
                for number in chosen.tolist():
                    x, y, width, height, _ = boxes[number].tolist()
                    shape = outline(
                        ids[y : y + height, x : x + width] == number, box.left + x, box.top + y
                    )
                    regions[number] = Region([shape], sums[number].copy(), int(peaks[number]))
                unfinished += regions[chosen[on_border[chosen]]].tolist()
                yield regions[chosen[~on_border[chosen]]].tolist()
            join_along(above[box.left : box.right], regions[ids[0]])
            if box.left:
                join_along(beside, regions[ids[:, 0]])
            above[box.left : box.right], beside = regions[ids[-1]], regions[ids[:, -1]]
            if box.right == whole.right:
                growing = {id(r.root) for r in above if r} if box.bottom < whole.bottom else set()
                roots = [region for region in unfinished if not region.joined_to]
                unfinished = [region for region in roots if id(region) in growing]
                yield [
                    r
                    for r in roots
                    if id(r) not in growing and keep(r.sums[PIXELS], np.array(r.peak))
                ]
                advance(box.bottom / whole.bottom)
