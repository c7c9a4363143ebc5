"""Scores of predictions against labels, added up over any number of scenes."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from ..arrays import Array

NEAR_PIXELS = 8
BINS = 15
SIZES = {"under 100 m2": 100, "100 to 400 m2": 400, "over 400 m2": np.inf}
REAL_SHARE = 0.3  # a polygon is real if this much of it lies on labelled change
FOUND_SHARE = 0.5  # an object is found if this much of it is flagged


def near_change(found: Array, truth: Array) -> Array:
    square = np.ones((2 * NEAR_PIXELS + 1,) * 2, np.uint8)
    near: Array = cv2.dilate((found | truth).astype(np.uint8), square) > 0
    return near


def edge(mask: Array) -> Array:
    outline: Array = mask & (cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    return outline


def ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None


def pixel_scores(hits: float, found: float, true: float) -> dict[str, float | None]:
    return {
        "precision": ratio(hits, found),
        "recall": ratio(hits, true),
        "f1": ratio(2 * hits, found + true),
        "iou": ratio(hits, found + true - hits),
    }


def auroc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive outscores a negative."""
    negatives = np.sort(scores[~positive])
    below = sum(
        np.searchsorted(negatives, scores[positive], side).sum() for side in ("left", "right")
    )
    return ratio(below / 2, positive.sum() * len(negatives))


@dataclass
class Tally:
    pixels: Array = field(default_factory=lambda: np.zeros(3))  # hits, found, true
    drawn: Array = field(default_factory=lambda: np.zeros(3))  # the same for the polygons
    bins: Array = field(default_factory=lambda: np.zeros((3, BINS)))  # count, probability, truth
    objects: list[tuple[float, bool]] = field(default_factory=list)  # m², found
    polygons: list[tuple[str, float, bool]] = field(default_factory=list)  # confidence, doubt, real
    edge_metres: list[float] = field(default_factory=list)

    def add(
        self,
        probability: Array,
        truth: Array,
        ids: Array,
        rows: list[dict[str, Any]],
        pixel_size: float,
    ) -> None:
        """`ids` holds, for each pixel, the position from 1 in `rows` of the polygon over it."""
        found, drawn = probability >= 0.5, ids > 0
        self.pixels += (found & truth).sum(), found.sum(), truth.sum()
        self.drawn += (drawn & truth).sum(), drawn.sum(), truth.sum()
        near = near_change(found, truth)
        which = np.minimum(probability[near] * BINS, BINS - 1).astype(int)
        self.bins += [np.bincount(which, w, BINS) for w in (None, probability[near], truth[near])]

        count, objects = cv2.connectedComponents(truth.astype(np.uint8), connectivity=4)
        sizes = np.bincount(objects.ravel(), minlength=count)
        is_found = np.bincount(objects[drawn], minlength=count) >= FOUND_SHARE * sizes
        is_found[0] = False
        self.objects += zip(sizes[1:] * pixel_size**2, is_found[1:], strict=True)
        areas, on_truth = (
            np.bincount(i, minlength=len(rows) + 1) for i in (ids.ravel(), ids[truth])
        )
        for row, area, hit in zip(rows, areas[1:], on_truth[1:], strict=True):
            self.polygons.append(
                (row["confidence"], row["uncert"], hit >= max(REAL_SHARE * area, 1))
            )
        if (true_edge := edge(truth) & is_found[objects]).any() and edge(drawn).any():
            distances = cv2.distanceTransform((~edge(drawn)).astype(np.uint8), cv2.DIST_L2, 5)
            self.edge_metres += (distances[true_edge][::5] * pixel_size).tolist()

    def scores(self) -> dict[str, Any]:
        sizes, found = np.array(self.objects).reshape(-1, 2).T
        classes = np.searchsorted(list(SIZES.values()), sizes)
        levels = np.array([polygon[0] for polygon in self.polygons])
        doubt, real = np.array([polygon[1:] for polygon in self.polygons]).reshape(-1, 2).T
        return pixel_scores(*self.pixels) | {
            "polygon_f1": pixel_scores(*self.drawn)["f1"],
            "objects_found": {
                name: {
                    "count": int((classes == i).sum()),
                    "share": ratio(found[classes == i].sum(), (classes == i).sum()),
                }
                for i, name in enumerate(SIZES)
            },
            "polygons_real": {
                name: {
                    "count": int((levels == name).sum()),
                    "share": ratio(real[levels == name].sum(), (levels == name).sum()),
                }
                for name in ("high", "medium", "low")
            },
            "uncertainty_auroc": auroc(doubt, real == 0),
            "boundary_error_m": ratio(sum(self.edge_metres), len(self.edge_metres)),
            "calibration_error": ratio(
                np.abs(self.bins[1] - self.bins[2]).sum(), self.bins[0].sum()
            ),
        }
