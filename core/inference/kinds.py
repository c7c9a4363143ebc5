"""What kind of change a pixel shows, where the model does not say."""

import numpy as np

from ..arrays import Array

KINDS = (
    "other",
    "built",
    "removed",
    "vegetation lost",
    "vegetation gained",
    "water lost",
    "water gained",
    "built-up or bare",
)
OTHER, BUILT, REMOVED = 0, 1, 2


def kinds_from_indices(before: Array, after: Array, bands: list[str]) -> Array:
    """An index into KINDS for each of (pixels, bands), which are in proportion to reflectance."""

    def index(high: str, low: str) -> tuple[Array, Array]:
        a, b = bands.index(high), bands.index(low)
        first, second = ((d[:, a] - d[:, b]) / (d[:, a] + d[:, b]) for d in (before, after))
        return first, second

    before, after = np.maximum(before, 1e-6), np.maximum(after, 1e-6)
    rules: dict[str, Array] = {}
    if {"green", "nir"} <= set(bands):
        was, now = index("green", "nir")  # NDWI
        rules["water gained"] = (now > 0.15) & (now - was > 0.25) & (after.sum(1) < before.sum(1))
        rules["water lost"] = (was > 0.15) & (was - now > 0.25) & (before.sum(1) < after.sum(1))
    if "red" in bands and {"nir", "green"} & set(bands):
        # NDVI, or without near infrared the much narrower green-red index.
        leaf, green, step = ("nir", 0.2, 0.12) if "nir" in bands else ("green", 0.03, 0.05)
        was, now = index(leaf, "red")
        rules["vegetation lost"] = (was > green) & (was - now > step)
        rules["vegetation gained"] = (now > green) & (now - was > step)
        visible = [i for i, name in enumerate(bands) if name in ("red", "green", "blue")]
        brighter = after[:, visible].sum(1) > 1.2 * before[:, visible].sum(1)
        rules["built-up or bare"] = brighter & (now <= green + step)
    if not rules:
        return np.zeros(len(before), np.uint8)
    return np.select(list(rules.values()), [KINDS.index(kind) for kind in rules]).astype(np.uint8)
