"""Black or white fill that a file does not declare as nodata."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ..arrays import Array
from .box import Box

JPEG_NOISE = 6
MAP_SIDE = 2048
EDGE_SHARE = 0.2  # of a side; a white roof that the edge cuts touches far less
GAP_SIDE = 24  # pixels of pure zero; shadows that deep and wide show nothing either
FRINGE = np.ones((5, 5), np.uint8)  # resampling and JPEG smear the fill this far


def between(pixels: Array, low: float, high: float) -> Array:
    """255 where every band is in the range."""
    if pixels.dtype == np.uint8 and pixels.shape[2] <= 4:
        bands = pixels.shape[2]
        return cv2.inRange(pixels, (low,) * bands, (high,) * bands)
    return np.asarray(((pixels >= low) & (pixels <= high)).all(2), np.uint8) * 255


def black_gaps(pixels: Array, step: int) -> Array | None:
    """Wide areas of exact zero, such as the gaps of a mosaic; None where there are none."""
    side = max(GAP_SIDE // step, 8) | 1
    if pixels[:: side // 2, :: side // 2].any(2).all():
        return None
    square = np.ones((side, side), np.uint8)
    zero = between(pixels, 0, 0)
    cores = cv2.erode(zero, square, borderValue=(0,))
    if not cores.any():
        return None
    return cv2.dilate(cv2.dilate(cores, square, iterations=2) & zero, FRINGE)


def fill_ranges(dtype: np.dtype) -> list[tuple[float, float]]:
    if dtype == np.uint8:
        return [(0, JPEG_NOISE), (255 - JPEG_NOISE // 2, 255)]
    values = [0, -9999, -32768, 32767, 65535]
    return [(value, value) for value in values]


def rim(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


@dataclass
class Collar:
    """Fill that reaches in from the edge, mapped coarsely once so that every window agrees."""

    box: Box
    ranges: list[tuple[float, float]]
    near: Array  # 255 on and beside the collar

    @classmethod
    def find(cls, read: Callable[[Box, int], tuple[Array, Array]], box: Box) -> "Collar | None":
        top, left, bottom, right = box
        sides = [Box(row, left, row + 1, right) for row in (top, bottom - 1)]
        sides += [Box(top, column, bottom, column + 1) for column in (left, right - 1)]
        edges = [read(side, 1) for side in sides]
        edge = np.concatenate([pixels[valid > 0] for pixels, valid in edges])[None]
        if not edge.size or min(box.shape) < GAP_SIDE:
            return None
        contact = max(EDGE_SHARE * min(box.shape), 16)
        ranges = [r for r in fill_ranges(edge.dtype) if between(edge, *r).sum() / 255 >= contact]
        if not ranges:
            return None
        step = -(-max(box.shape) // MAP_SIDE)
        coarse, _ = read(box, step)
        near = np.zeros(coarse.shape[:2], np.uint8)
        for low, high in ranges:
            count, ids = cv2.connectedComponents(between(coarse, low, high), connectivity=4)
            long_enough = np.bincount(rim(ids), minlength=count) * step >= contact
            long_enough[0] = False
            near[long_enough[ids]] = 255
        return cls(box, ranges, cv2.dilate(near, np.ones((5, 5), np.uint8)))

    def mask(self, pixels: Array, box: Box, found: Array | None) -> Array | None:
        """Adds the collar among `pixels`, which cover `box`, to the fill already found."""
        zoom = np.divide(self.near.shape, self.box.shape)
        scale = np.divide(box.shape, pixels.shape[:2]) * zoom
        start = np.subtract(box[:2], self.box[:2]) * zoom + scale / 2 - 0.5
        matrix = np.array([[scale[1], 0, start[1]], [0, scale[0], start[0]]])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        size = pixels.shape[1], pixels.shape[0]
        near = cv2.warpAffine(self.near, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        if not near.any():
            return found
        fill = np.bitwise_or.reduce([between(pixels, *r) for r in self.ranges])
        collar = cv2.dilate(fill & near, FRINGE)
        return collar if found is None else found | collar
