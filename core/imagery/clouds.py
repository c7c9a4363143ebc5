"""Clouds and their shadows in multispectral scenes, beyond what a quality file gives.

Candidates come from the multi-temporal test of Hagolle et al. (2010): a cloud is far brighter in
blue than the same ground on another date. Thresholds are in units of the clear ground's own
spread, because files seldom say what their numbers mean. A new roof is as bright, so a candidate
must also be larger than any roof, or cast a shadow where the other clouds do.
"""

import cv2
import numpy as np

from ..arrays import Array
from .radiometry import match

BANDS = ["blue", "red", "nir"]
MIN_PIXEL_METRES = 2.5  # finer imagery is ordered cloud-free
CORE, RIM = 12.0, 3.0  # rise in blue, in spreads
SURE_HECTARES, LIKELY_HECTARES = 20.0, 3.0  # of core
SHADOW_REACH_METRES = 5000
RIM_METRES = 100
MARGIN_METRES = 60
FIELD_METRES, FIELD_COVER = 3000, 0.5


def shadow_offset(clouds: Array, dark: Array, reach: int, least: float) -> Array | None:
    """The move, as a 2 x 3 matrix, that lays the clouds on the most dark ground, if on enough."""
    if not clouds.any():
        return None
    template = clouds.astype(np.float32)
    cover = cv2.matchTemplate(np.pad(dark.astype(np.float32), reach), template, cv2.TM_CCORR)
    row, column = np.unravel_index(cover.argmax(), cover.shape)
    if cover.max() < max(least, 1.5 * dark.mean()) * template.sum():
        return None
    return np.array([[1.0, 0, column - reach], [0, 1, row - reach]])


def moved(mask: Array, matrix: Array, flags: int = 0) -> Array:
    shifted: Array = (
        cv2.warpAffine(mask.astype(np.uint8), matrix, mask.shape[::-1], flags=flags) > 0
    )
    return shifted


def grown(mask: Array, pixels: int) -> Array:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1,) * 2)
    larger: Array = cv2.dilate(mask.astype(np.uint8), disc) > 0
    return larger


def find_clouds(
    pixels: Array, other: Array, comparable: Array, flagged: Array, pixel_size: float
) -> Array:
    """True where `pixels` (rows, columns, BANDS) has cloud or shadow that `other` has not.

    `comparable` is where this date has data and the other is clear; `flagged` is the cloud that
    a quality file knows of.
    """
    usable = comparable & ~flagged
    if usable.sum() < 100:
        return flagged
    every = max(int(usable.sum()) // 50_000, 1)
    a, b = pixels[usable][::every], other[usable][::every]
    # Clouds may cover most of a date, so learn the clear ground from the darker part.
    clear = (a[:, 0] <= np.percentile(a[:, 0], 60)) & (b[:, 0] <= np.percentile(b[:, 0], 90))
    gains, offsets = match(b[clear], a[clear])
    expected = other * np.float32(gains) + np.float32(offsets)
    low, middle, high = np.percentile(expected[usable][::every], [10, 50, 90], axis=0)
    spread = ((high - low) / 2.56 + 1e-9).astype(np.float32)
    rise = (pixels - expected) / spread
    bright = (pixels[..., 0] - middle[0]) / spread[0]
    # Stripped fields and fresh concrete brighten in blue too, but lose near infrared.
    cores = comparable & (np.minimum(rise[..., 0], bright) > CORE) & (rise[..., 2] > 0)
    # The rim is kept short, or it would run on into fields that are merely brighter this season.
    rims = (
        comparable & (rise[..., 0] > RIM) & grown(cores | flagged, int(RIM_METRES / pixel_size) + 2)
    )
    count, ids = cv2.connectedComponents(rims.astype(np.uint8))
    hectares = np.bincount(ids[cores], minlength=count) * pixel_size**2 / 1e4
    sure = (hectares >= SURE_HECTARES) | (np.bincount(ids[flagged], minlength=count) > 0)
    sure[0] = False

    floor = np.percentile(a[:, 2], 0.1)
    darker = pixels[..., 2] - floor < 0.6 * (expected[..., 2] - floor)
    dark = comparable & (ids == 0) & darker & (rise[..., 1] < 0.5)  # a harvest brightens in red
    reach = int(min(SHADOW_REACH_METRES / pixel_size, max(ids.shape) / 2)) + 1
    offset = shadow_offset(sure[ids], dark, reach, 0.08)
    if offset is None:
        offset = shadow_offset((hectares >= LIKELY_HECTARES)[ids], dark, reach, 0.5)
    hidden = sure[ids]
    if offset is not None:
        shaded = np.bincount(ids[moved(dark, offset, cv2.WARP_INVERSE_MAP)], minlength=count)
        clouds = (sure | (hectares > 0) & (shaded > 0.2 * np.bincount(ids.ravel())))[ids]
        slack = max(int(np.hypot(*offset[:, 2]) / 4), 2)  # clouds differ in height
        near = cv2.distanceTransform((~moved(clouds, offset)).astype(np.uint8), cv2.DIST_L2, 3)
        hidden = clouds | (dark & (near <= slack))
    hidden = grown(hidden, max(round(MARGIN_METRES / pixel_size), 2))
    # The gaps in a field of clouds are veiled and shaded too, if less than any test can tell.
    side = int(FIELD_METRES / pixel_size) | 1
    return hidden | (cv2.blur((hidden | flagged).astype(np.float32), (side, side)) > FIELD_COVER)
