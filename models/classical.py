"""Change vector analysis and IR-MAD: no training, any bands.

Both are fitted to a sample of the whole scene, with the dates already on one scale, and then
judge each pixel alone. Both expect softened images.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .scores import FLOOR, LEVELS, Scores

Array = NDArray[Any]

# Otsu's method splits any scene in two, so change must also stand clear of the scene's noise
# and be large beside its contrast.
NOISE_MULTIPLE = 2.0  # of the median distance
MIN_MAGNITUDE = 1.0  # of the spread of the ground's own brightness
STEEPNESS = 5.0
ROUNDS = 30


def soften(image: Array, seen: Array) -> Array:
    """Two dates never sample quite the same spot, so single pixels always disagree a little."""

    def blur(values: Array) -> Array:
        return np.atleast_3d(cv2.GaussianBlur(values, (5, 5), 0.9))

    if seen.all():
        return blur(image.astype(np.float32, copy=False))
    weights = seen.astype(np.float32)
    return blur(image * weights[..., None]) / np.maximum(blur(weights), 1e-6)


def otsu(values: Array) -> float:
    counts, edges = np.histogram(values, 512, (0, float(np.percentile(values, 99.95)) + 1e-9))
    mass = np.cumsum(counts)[:-1]
    moment = np.cumsum(counts * edges[1:])
    total = counts.sum()
    between = (moment[-1] * mass - moment[:-1] * total) ** 2 / np.maximum(mass * (total - mass), 1)
    return float(edges[1 + between.argmax()])


def canonical_differences(before: Array, after: Array) -> tuple[Array, Array]:
    """IR-MAD (Nielsen 2007): a matrix and centre that turn a stacked pixel into unit variates."""
    from scipy.special import chdtrc

    bands = before.shape[1]
    stacked = np.hstack([before, after]).astype(np.float64)
    # Start without the wildest pixels, so that a hot one cannot own the first covariance.
    gap = np.abs(before - after).max(1)
    weights = (gap <= np.percentile(gap, 99)).astype(float)
    previous = np.zeros(bands)
    for _ in range(ROUNDS):
        centre = weights @ stacked / weights.sum()
        centred = stacked - centre
        covariance = (centred.T * weights) @ centred / weights.sum()
        covariance += np.eye(2 * bands) * (1e-4 * np.trace(covariance) / bands + 1e-6)
        whiten = [
            np.linalg.inv(np.linalg.cholesky(covariance[part, part]))
            for part in (slice(bands), slice(bands, None))
        ]
        u, correlations, vt = np.linalg.svd(whiten[0] @ covariance[:bands, bands:] @ whiten[1].T)
        matrix = np.vstack([whiten[0].T @ u, -whiten[1].T @ vt.T]) / np.sqrt(2 - 2 * correlations)
        weights = chdtrc(bands, np.square(centred @ matrix).sum(1)) + 1e-12
        if np.abs(correlations - previous).max() < 1e-3:
            break
        previous = correlations
    return matrix, centre


def length(vectors: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("...b,...b->...", vectors, vectors) / vectors.shape[-1])
    return lengths


@dataclass
class Classical:
    matrix: Array  # from both dates' bands to the variates whose length is the distance
    centre: Array
    threshold: float
    least_magnitude: float

    @classmethod
    def fit(cls, method: str, before: Array, after: Array) -> "Classical":
        """From (pixels, bands) of both dates."""
        bands = before.shape[1]
        if method == "irmad":
            matrix, centre = canonical_differences(before, after)
        else:
            matrix, centre = np.vstack([-np.eye(bands), np.eye(bands)]), np.zeros(2 * bands)
        low, high = np.percentile(np.vstack([before, after]), [10, 90], axis=0)
        contrast = float(np.mean(high - low)) / 2.56
        fitted = cls(
            matrix.astype(np.float32), centre.astype(np.float32), 0, MIN_MAGNITUDE * contrast + 1e-3
        )
        distances = fitted.distance(before, after)
        fitted.threshold = max(otsu(distances), NOISE_MULTIPLE * float(np.median(distances)), 1e-3)
        return fitted

    def distance(self, before: Array, after: Array) -> Array:
        bands = before.shape[-1]
        offset = self.centre @ self.matrix
        return length(before @ self.matrix[:bands] + after @ self.matrix[bands:] - offset)

    def compare(self, before: Array, after: Array) -> Scores:
        """From (rows, columns, bands). The probability is a score: no labels calibrate it."""
        unusual = self.distance(before, after) / self.threshold
        large = length(after - before) / self.least_magnitude
        odds = np.minimum(np.minimum(unusual, large), 100) ** STEEPNESS
        probability = odds / (1 + odds) * (odds >= FLOOR)
        uncertainty = 2 * np.minimum(probability, 1 - probability)
        return Scores(
            *((p[None] * LEVELS + 0.5).astype(np.uint8) for p in (probability, uncertainty))
        )
