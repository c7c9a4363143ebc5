"""The offset between two pictures of the same ground."""

from functools import lru_cache

import cv2
import numpy as np

from ..arrays import Array

BLUR = 1.0  # pixels; the width of the correlation peak
MIN_SIDE = 32


@lru_cache(maxsize=8)
def taper(rows: int, columns: int) -> Array:
    def ramp(length: int) -> Array:
        distance = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
        return np.sin(np.minimum(distance / (0.15 * length), 1) * np.pi / 2) ** 2

    return np.outer(ramp(rows), ramp(columns)).astype(np.float32)[..., None]


def edge_directions(pixels: Array, seen: Array) -> Array:
    """(rows, columns, 2). Angles are doubled, so an edge matches whichever side is brighter."""
    grey = pixels.astype(np.float32) @ np.ones(pixels.shape[2], np.float32)
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    power = dx * dx + dy * dy
    weight = cv2.erode(seen.astype(np.uint8), np.ones((5, 5), np.uint8))
    weight = weight / (power + np.median(power[::4, ::4]) + np.float32(1e-20))
    field = cv2.merge([(dx * dx - dy * dy) * weight, 2 * dx * dy * weight])
    tapered: Array = (field - np.array(cv2.mean(field)[:2], np.float32)) * taper(*grey.shape)
    return tapered


def find_offset(moving: Array, fixed: Array, reach: int) -> tuple[Array, float]:
    """Where (columns, rows) the content of `fixed` lies in `moving`, and how clearly.

    Both come from `edge_directions`. Clarity is the peak over its best rival; 1 means a toss-up.
    """
    spectrum = cv2.mulSpectrums(cv2.dft(moving), cv2.dft(fixed), 0, conjB=True)
    # Half whitening: enough to sharpen the peak, not so much that noise rules it.
    spectrum /= np.sqrt(cv2.magnitude(spectrum[..., 0], spectrum[..., 1]) + 1e-12)[..., None]
    surface = cv2.idft(spectrum)[..., 0]
    reach = min(reach, min(surface.shape) // 3)
    near = np.roll(surface, (reach, reach), (0, 1))[: 2 * reach + 1, : 2 * reach + 1]
    near = cv2.GaussianBlur(near, (0, 0), BLUR)
    row, column = (int(index) for index in np.unravel_index(near.argmax(), near.shape))
    if near[row, column] <= 0 or not (0 < row < 2 * reach and 0 < column < 2 * reach):
        return np.zeros(2), 0.0
    rivals = near.copy()
    rivals[max(row - 5, 0) : row + 6, max(column - 5, 0) : column + 6] = 0
    clarity = float(near[row, column] / max(rivals.max(), 1e-3 * near[row, column]))

    def summit(three: Array) -> float:
        low, top, high = np.log(np.maximum(three, 1e-3 * three[1]))
        return float((low - high) / (2 * (low - 2 * top + high) - 1e-9))

    x = column + summit(near[row, column - 1 : column + 2])
    y = row + summit(near[row - 1 : row + 2, column])
    return np.array([x, y]) - reach, clarity
