"""Clouds and their shadows in multispectral scenes that came without a quality file.

The test is the multi-temporal one of Hagolle et al. (2010): a cloud is far brighter in blue than
the same ground on another date. Thresholds are in units of the clear ground's own spread, because
files seldom say what their numbers mean. Size and smoothness keep new roofs and quarries out.
"""

import cv2
import numpy as np

from ..arrays import Array
from .radiometry import match

MIN_PIXEL_METRES = 2.5  # finer imagery is ordered cloud-free, and its roofs would pass for clouds
CORE, RIM = 12.0, 4.0  # rise in blue, in spreads
MIN_CORE_HECTARES = 2.0
SHADOW_REACH_METRES = 5000
MARGIN_METRES = 60


def grown_from(cores: Array, body: Array, min_core: float) -> Array:
    """The connected parts of `body` that hold at least that many core pixels."""
    count, ids = cv2.connectedComponents(body.astype(np.uint8))
    kept = np.bincount(ids[cores & body], minlength=count) >= max(min_core, 2)
    kept[0] = False
    parts: Array = kept[ids]
    return parts


def shadow_offset(clouds: Array, dark: Array, reach: int) -> tuple[int, int] | None:
    """The (rows, columns) at which the clouds cover the most dark ground, if that is telling."""
    template = clouds.astype(np.float32)
    cover = cv2.matchTemplate(np.pad(dark.astype(np.float32), reach), template, cv2.TM_CCORR)
    row, column = np.unravel_index(cover.argmax(), cover.shape)
    telling = cover.max() > max(0.1, 2 * dark.mean()) * template.sum()
    return (int(row) - reach, int(column) - reach) if telling else None


def find_clouds(
    pixels: Array, other: Array, seen: Array, bands: list[str], pixel_size: float
) -> Array:
    """True where `pixels` (rows, columns, bands) has cloud or shadow that `other` has not."""
    nothing = np.zeros(seen.shape, bool)
    if seen.sum() < 100:
        return nothing
    picked = [bands.index(name) for name in ("blue", "red", "nir")]
    mine, theirs = (image[..., picked].astype(np.float32) for image in (pixels, other))
    every = max(int(seen.sum()) // 100_000, 1)
    a, b = mine[seen][::every], theirs[seen][::every]
    # Clouds may cover most of a date, so learn the clear ground from the darker part.
    clear = (a[:, 0] <= np.percentile(a[:, 0], 60)) & (b[:, 0] <= np.percentile(b[:, 0], 90))
    gains, offsets = match(b[clear], a[clear])
    theirs = theirs * np.float32(gains) + np.float32(offsets)
    low, middle, high = np.percentile(theirs[seen][::every], [10, 50, 90], axis=0)
    spread = (high - low) / 2.56 + 1e-9
    rise = (mine - theirs) / spread
    bright = (mine[..., 0] - middle[0]) / spread[0]
    # Stripped fields and fresh concrete brighten in blue too, but lose near infrared.
    cores = seen & (np.minimum(rise[..., 0], bright) > CORE) & (rise[..., 2] > 0.5)
    min_core = MIN_CORE_HECTARES * 1e4 / pixel_size**2
    clouds = grown_from(cores, seen & (rise[..., 0] > RIM), min_core)
    if not clouds.any():
        return nothing

    floor = np.percentile(a[:, 2], 0.1)
    dark = seen & ~clouds & (mine[..., 2] - floor < 0.6 * (theirs[..., 2] - floor))
    reach = int(min(SHADOW_REACH_METRES / pixel_size, max(seen.shape) / 2)) + 1
    hidden = clouds
    if offset := shadow_offset(clouds, dark, reach):
        matrix = np.array([[1.0, 0, offset[1]], [0, 1, offset[0]]])
        cast = cv2.warpAffine(clouds.astype(np.uint8), matrix, seen.shape[::-1])
        slack = 2 * max(int(np.hypot(*offset) / 3), 2) + 1  # clouds differ in height
        near = cv2.dilate(cast, np.ones((slack, slack), np.uint8)) > 0
        hidden = clouds | (dark & near) | (cast > 0)
    margin = 2 * max(round(MARGIN_METRES / pixel_size), 2) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (margin, margin))
    grown: Array = cv2.dilate(hidden.astype(np.uint8), disc) > 0
    return grown
