"""Bringing the dates to one scale of 0-255, by one line per band for the whole scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...models.card import Normalisation
from ..arrays import Array

# Where a photo's dark and bright ground (2nd and 98th percentile) usually lie.
PHOTO_RANGE = (30.0, 195.0)
STANDARD_LEVEL, STANDARD_SPREAD = 100.0, 24.0
# Between real dates of 8-bit photos gains differ this much, and networks are trained for it.
TOLERATED_GAIN, TOLERATED_LEVEL = 1.3, 25.0
MIN_PIXELS = 16


@dataclass
class Stretch:
    gains: list[float]
    offsets: list[float]

    def floats(self, pixels: Array) -> Array:
        scaled: Array = pixels * np.float32(self.gains) + np.float32(self.offsets)
        return scaled

    def bytes(self, pixels: Array) -> Array:
        if pixels.dtype != np.uint8:
            scaled = self.floats(pixels)
            return np.rint(np.clip(scaled, 0, 255, out=scaled), out=scaled).astype(np.uint8)
        if set(self.gains) == {1} and not any(self.offsets):
            return pixels
        table = self.bytes(np.arange(256, dtype=np.float32)[:, None])
        return cv2.LUT(pixels, table[None]).reshape(pixels.shape)


def level_and_spread(pixels: Array) -> tuple[Array, Array]:
    """Per band of (pixels, bands). Percentiles, so that hot pixels do not count."""
    low, middle, high = np.percentile(pixels, [10, 50, 90], axis=0)
    # Where nearly all is one value, as on open water, the rest has to set the scale.
    return middle, np.maximum((high - low) / 2.56, np.where(high > low, 0, pixels.std(0)) + 1e-9)


def match(pixels: Array, reference: Array) -> tuple[Array, Array]:
    """Gains and offsets that make `pixels` look like `reference` where the ground is the same.

    The half of the pixels that agree best is taken as unchanged, and the lines are refitted to
    it until they settle. A fire or a flood over the rest therefore keeps its full size.
    """
    (level, spread), (goal, goal_spread) = level_and_spread(pixels), level_and_spread(reference)
    a, b = (pixels - level) / spread, (reference - goal) / goal_spread
    gain, offset = np.ones(a.shape[1]), np.zeros(a.shape[1])
    for _ in range(8):
        misfit = (np.square(a * gain + offset - b) / (1 + gain**2)).sum(1)
        same = misfit <= np.median(misfit)
        x, y = (np.clip(values[same], -6, 6) for values in (a, b))
        gain = (y.std(0) + 1e-6) / (x.std(0) + 1e-6)
        offset = y.mean(0) - gain * x.mean(0)
    gains = gain * goal_spread / spread
    return gains, goal + offset * goal_spread - gains * level


def as_photo(pixels: Array) -> tuple[Array, Array]:
    """One line for all bands, so that colours keep their balance."""
    low, high = np.percentile(pixels, [2, 98])
    gain = (PHOTO_RANGE[1] - PHOTO_RANGE[0]) / (high - low if high > low else pixels.std() or 1)
    bands = pixels.shape[1]
    return np.full(bands, gain), np.full(bands, PHOTO_RANGE[0] - gain * low)


def as_standard(pixels: Array) -> tuple[Array, Array]:
    level, spread = level_and_spread(pixels)
    gains = STANDARD_SPREAD / spread
    return gains, STANDARD_LEVEL - gains * level


def fit_stretches(
    samples: list[Array], seen: list[Array], normalisation: Normalisation
) -> list[Stretch]:
    """One stretch per date, from (pixels, bands) of the same places and where each was seen."""
    is_photo = [normalisation == "photo" and sample.dtype == np.uint8 for sample in samples]
    own = [
        sample[mask if mask.any() else slice(None)].astype(np.float32)
        for sample, mask in zip(samples, seen, strict=True)
    ]
    # The reference is chosen by its looks, not by its place in time, so that swapping the dates
    # changes nothing: a well-seen photo first, then the clearest, which haze has flattened least.
    most_seen = max(mask.sum() for mask in seen)
    merits = []
    for pixels, mask, photo in zip(own, seen, is_photo, strict=True):
        level, spread = level_and_spread(pixels)
        clarity = spread.mean() / (1 if photo else abs(level.mean()) + 1e-9)
        merits.append((mask.sum() > 0.7 * most_seen, photo, clarity))
    best = max(range(len(samples)), key=merits.__getitem__)
    bands = samples[0].shape[1]
    unchanged = np.ones(bands), np.zeros(bands)
    fit_alone = as_photo if normalisation == "photo" else as_standard
    line = fit_alone(own[best])
    if is_photo[best] and line[0][0] < 3:  # unless it is too dim to be a finished photo
        line = unchanged
    reference = samples[best] * line[0] + line[1]

    stretches = []
    for index, sample in enumerate(samples):
        shared = seen[index] & seen[best]
        if index == best:
            gains, offsets = line
        elif shared.sum() < MIN_PIXELS:
            gains, offsets = fit_alone(own[index])
        else:
            gains, offsets = match(sample[shared].astype(np.float32), reference[shared])
            moved = np.abs((gains - 1) * np.median(own[index], 0) + offsets).max()
            slight = (
                np.abs(np.log(gains)).max() < np.log(TOLERATED_GAIN) and moved < TOLERATED_LEVEL
            )
            if is_photo[index] and line is unchanged and slight:
                gains, offsets = unchanged
        stretches.append(Stretch(gains.tolist(), offsets.tolist()))
    return stretches
