"""The work on one chunk of the grid: read every date, compare, and return the run's layers."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...models.scores import LEVELS
from ..arrays import Array
from ..imagery.box import Box
from ..imagery.radiometry import STANDARD_LEVEL, Stretch
from ..imagery.scene import Scene, Unseen
from .detectors import Detector
from .kinds import BUILT, REMOVED, kinds_from_indices

NODATA = 255
MIRRORED = 24  # pixels
KIND_LEVEL = 0.04 * LEVELS  # no kind is worked out below this probability

# A chunk's layers are one (layers, rows, columns) array of bytes. A series adds one per date.
PROBABILITY, UNCERTAINTY, KIND, UNSEEN, TIMELINE = range(5)


@dataclass
class Work:
    scene: Scene
    detector: Detector
    reflectance: list[Stretch]  # for each date, to values that spectral indices can use

    @property
    def layer_count(self) -> int:
        dates = len(self.scene.dates)
        return TIMELINE + (dates if dates > 2 else 0)


def mirror_edges(images: list[Array], seen: Array, blank: Array) -> None:
    """Mirrors each image a little way into ground that is `blank` on both dates.

    A building that the edge cuts then still looks whole.
    """
    near_blank = cv2.dilate(blank.view(np.uint8), np.ones((17, 17), np.uint8)) > 0
    distance, nearest = cv2.distanceTransformWithLabels(
        (~seen).view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    rows, columns = np.nonzero(near_blank & (distance > 0) & (distance <= MIRRORED))
    edge = np.divmod(np.flatnonzero(seen)[nearest[rows, columns] - 1], seen.shape[1])
    across = tuple(
        np.clip(2 * middle - here, 0, side - 1)
        for middle, here, side in zip(edge, (rows, columns), seen.shape, strict=True)
    )
    source = tuple(
        np.where(seen[across], far, near) for far, near in zip(across, edge, strict=True)
    )
    for image in images:
        image[rows, columns] = image[source]


def patch_holes(images: list[Array], seen: list[Array]) -> list[Array]:
    """Gives unseen pixels the other date's ground, so that a mask's edge looks like no change."""
    if all(mask.all() for mask in seen):
        return images
    first = images[0].copy()
    first[~seen[0]] = STANDARD_LEVEL
    for image, mask in zip(images[1:], seen[1:], strict=True):
        np.copyto(first, image, where=(mask & ~seen[0])[..., None])
    others = zip(images[1:], seen[1:], strict=True)
    patched = [first, *(np.where(mask[..., None], image, first) for image, mask in others)]
    both, blank = seen[0] & seen[1], ~(seen[0] | seen[1])
    if len(images) == 2 and first.dtype == np.uint8 and both.any() and blank.any():
        mirror_edges(patched, both, blank)
    return patched


def analyse(work: Work, box: Box) -> Array:
    """Each pixel's first seen date is compared with every later date on which it was seen."""
    scene, detector = work.scene, work.detector
    layers = np.full((work.layer_count, *box.shape), NODATA, np.uint8)
    outside = scene.outside(box)
    if outside is not None and outside.all():
        return layers
    outer = box.grown(detector.halo).clipped(scene.context)
    inner = box.within(outer)
    raw, unseen = zip(*(date.read(scene.grid, outer) for date in scene.dates), strict=True)
    seen = [reasons == Unseen.SEEN.value for reasons in unseen]
    images = list(map(detector.scaled, (date.stretch for date in scene.dates), raw, seen))
    waiting = np.zeros(outer.shape, bool)
    waiting[inner] = True if outside is None else ~outside
    is_series = len(layers) > TIMELINE

    for first in range(len(images) - 1):
        mine = waiting & seen[first]
        waiting &= ~mine
        dates = [first] + [d for d in range(first + 1, len(images)) if (mine & seen[d]).any()]
        if len(dates) < 2:
            continue
        wanted = mine & np.logical_or.reduce([seen[d] for d in dates[1:]])
        patched = patch_holes([images[d] for d in dates], [seen[d] for d in dates])
        scores = detector.compare(patched, dates, wanted)
        if is_series:
            layers[TIMELINE + first][wanted[inner]] = 0
        for pair, date in enumerate(dates[1:]):
            probability = scores.probability[pair][inner]
            compared = (mine & seen[date])[inner]
            if is_series:
                np.copyto(layers[TIMELINE + date], probability, where=compared)
                # The date with the strongest evidence speaks for the pixel.
                compared &= (layers[PROBABILITY] == NODATA) | (probability > layers[PROBABILITY])
            kind = np.zeros(box.shape, np.uint8)
            at = np.divmod(np.flatnonzero(probability >= KIND_LEVEL), box.shape[1])
            if scores.built is not None:
                kind[at] = np.where(scores.built[pair][inner][at], BUILT, REMOVED)
            else:
                was, now = (work.reflectance[d].floats(raw[d][inner][at]) for d in (first, date))
                kind[at] = kinds_from_indices(was, now, scene.bands)
            parts = probability, scores.uncertainty[pair][inner], kind
            for layer, part in zip(layers, parts, strict=False):
                np.copyto(layer, part, where=True if compared.all() else compared)

    layers[UNSEEN] = Unseen.SEEN
    if (missed := layers[PROBABILITY] == NODATA).any():
        # The lowest reason but SEEN: no data counts before cloud.
        layers[UNSEEN][missed] = np.min([u[inner][missed] - np.uint8(1) for u in unseen], 0) + 1
    if outside is not None:
        layers[UNSEEN][outside] = Unseen.OUTSIDE
    return layers
