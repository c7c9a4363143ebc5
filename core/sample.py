"""A synthetic pair for the demo and the self-test: a village in spring, and in autumn years later.

Between the dates every field and tree changes colour, the sun moves, and two streets of houses are
built. Only the houses should be found. It shows the tool; it is no evidence of accuracy.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin

from .arrays import Array
from .training.augment import smooth_noise
from .training.roofs import draw_roof
from .training.synthesis import stamp

SIDE = 1024
PIXEL = 0.5
CRS = "EPSG:32631"
TRANSFORM = from_origin(431_000, 5_312_000, PIXEL, PIXEL)
TILT = 9  # degrees; nothing real lines up with the pixels
MARGIN = 96  # drawn beyond the edge, so that tilting leaves no corner bare
CANVAS = SIDE + 2 * MARGIN

Line = tuple[tuple[int, int], tuple[int, int]]
ROADS: list[Line] = [((0, 470), (CANVAS, 470)), ((430, 0), (430, CANVAS)), ((150, 290), (430, 290))]
NEW_ROADS: list[Line] = [
    ((640, 470), (640, 930)),
    ((830, 470), (830, 930)),
    ((640, 930), (830, 930)),
]


@dataclass
class Season:
    name: str
    date: str
    crops: list[tuple[int, int, int]]
    grass: tuple[int, int, int]
    leaves: tuple[int, int, int]
    sun: Array  # a roof's shadow: columns, rows, darkness
    is_later: bool


SEASONS = [
    Season(
        "before",
        "2021-05-14",
        [(84, 118, 66), (104, 130, 74), (70, 102, 60), (128, 134, 86)],
        (92, 116, 70),
        (48, 78, 46),
        np.array([-3, -4, 0.5]),
        False,
    ),
    Season(
        "after",
        "2024-10-03",
        [(150, 132, 98), (124, 102, 80), (166, 150, 108), (112, 116, 76)],
        (118, 118, 80),
        (92, 84, 48),
        np.array([4, -5, 0.55]),
        True,
    ),
]


def houses(is_new: bool) -> list[tuple[int, int, int, int]]:
    """Each one's centre and the point on the road that its drive runs to."""
    if is_new:
        plots = [
            (road + side, y, road)
            for road in (640, 830)
            for side in (-42, 42)
            for y in range(560, 900, 58)
        ]
        return [(x, y, road, y) for x, y, road in plots]
    row = [
        (x, road + side, road)
        for road in (290, 470)
        for side in (-44, 44)
        for x in range(170, 390, 62)
    ]
    return [(x, y, x, road) for x, y, road in row]


def textured(rng: np.random.Generator, colour: tuple[int, int, int], roughness: float) -> Array:
    shape = CANVAS, CANVAS
    noise = sum(
        smooth_noise(rng, shape, cell) * weight
        for cell, weight in ((70, 0.8), (14, 0.5), (2.5, 0.7))
    )
    tinted: Array = np.multiply.outer(1 + roughness * noise, np.array(colour, np.float32))
    return tinted


def draw_land(season: Season, rng: np.random.Generator) -> Array:
    """Fields with furrows, lawns and roads."""
    layout = np.random.default_rng(1)
    image = textured(rng, (1, 1, 1), 0.05)
    xs, ys = [0, 190, 430, 540, 930, CANVAS], [0, 215, 470, 720, 980, CANVAS]
    for left, right in pairwise(xs):
        for top, bottom in pairwise(ys):
            field = image[top:bottom, left:right]
            axis = layout.integers(2)
            furrows = 1 + 0.035 * np.sin(np.arange(field.shape[axis]) * rng.uniform(0.5, 1.1))
            field *= np.expand_dims(furrows, 1 - axis)[..., None] * season.crops[rng.integers(4)]
    lawns, tarmac = np.zeros((2, CANVAS, CANVAS), np.uint8)
    cv2.rectangle(lawns, (125, 210), (425, 555), (255,), -1)
    if season.is_later:
        cv2.rectangle(lawns, (560, 520), (910, 945), (255,), -1)
    for start, end in ROADS + NEW_ROADS * season.is_later:
        cv2.line(tarmac, start, end, (255,), 14, cv2.LINE_AA)
    for x, y, *road in houses(False) + houses(True) * season.is_later:
        cv2.line(
            tarmac,
            (x + 6, y + 6),
            (road[0] + 6 * (x == road[0]), road[1] + 6 * (y == road[1])),
            (230,),
            6,
        )
    for mask, colour, roughness in ((lawns, season.grass, 0.07), (tarmac, (142, 140, 136), 0.025)):
        share = cv2.GaussianBlur(mask, (0, 0), 1)[..., None] / np.float32(255)
        image += share * (textured(rng, colour, roughness) - image)
    return np.clip(image, 0, 255).astype(np.uint8)


def draw_trees(image: Array, season: Season, rng: np.random.Generator) -> None:
    layout = np.random.default_rng(2)
    wood = layout.normal((1000, 190), (95, 70), (420, 2))
    hedges = [
        layout.normal(np.linspace(a, b, 45), 3)
        for a, b in (
            ((0, 720), (420, 720)),
            ((190, 730), (190, CANVAS)),
            ((445, 215), (900, 215)),
            ((945, 490), (945, CANVAS)),
        )
    ]
    gardens = layout.normal(np.linspace((130, 380), (410, 380), 14), 8)
    crowns = np.zeros(image.shape[:2], np.uint8)
    for x, y in np.vstack([wood, gardens, *hedges]).astype(int).tolist():
        cv2.circle(crowns, (x, y), int(layout.integers(4, 11)), (255,), -1)
    ragged = cv2.GaussianBlur(crowns, (0, 0), 2) / 255 + 0.16 * smooth_noise(
        layout, crowns.shape, 3
    )
    foliage = np.clip(textured(rng, season.leaves, 0.2), 0, 255).astype(np.uint8)
    stamp(
        image,
        foliage,
        ((ragged > 0.6) & (crowns > 0)).astype(np.float32),
        season.sun * [1.5, 1.5, 1],
    )


def draw_houses(image: Array, season: Season, is_new: bool) -> Array:
    """Returns where they stand. The same seed on both dates keeps the old roofs the same."""
    rng = np.random.default_rng(3 + is_new)
    roofs, outlines = image.copy(), np.zeros(image.shape[:2], np.float32)
    for x, y, _, _ in houses(is_new):
        rows, columns = rng.integers(24, 32), rng.integers(30, 40)
        roof, outline = draw_roof(
            rng, int(rows), int(columns), rng.choice(["hipped", "gabled"]), PIXEL
        )
        box = np.s_[
            y - rows // 2 : y - rows // 2 + rows, x - columns // 2 : x - columns // 2 + columns
        ]
        roofs[box], outlines[box] = roof, outline / 255
    stamp(image, roofs, outlines, season.sun)
    return outlines


def framed(image: Array) -> Array:
    matrix = cv2.getRotationMatrix2D((CANVAS / 2, CANVAS / 2), TILT, 1)
    matrix[:, 2] -= MARGIN
    return cv2.warpAffine(image, matrix, (SIDE, SIDE))


def draw_sample() -> tuple[Array, Array, Array]:
    """Both dates as (rows, columns, RGB) bytes, and True on the new houses."""
    dates = []
    for number, season in enumerate(SEASONS):
        rng = np.random.default_rng(10 + number)
        image = draw_land(season, rng)
        draw_trees(image, season, rng)
        for is_new in (False, True)[: 1 + season.is_later]:
            newest = draw_houses(image, season, is_new)
        grain = smooth_noise(rng, (SIDE, SIDE), 1.5)[..., None] * 2
        dates.append(np.clip(framed(image) + grain, 0, 255).astype(np.uint8))
    return dates[0], dates[1], framed(newest) > 0.5


def write_sample(folder: str | Path) -> list[Path]:
    paths = [Path(folder, f"synthetic_{season.name}_{season.date}.tif") for season in SEASONS]
    if not all(path.exists() for path in paths):
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        profile = {"width": SIDE, "height": SIDE, "count": 3, "dtype": "uint8", "crs": CRS}
        for path, image in zip(paths, draw_sample(), strict=False):
            draft = path.with_suffix(".part")
            with rasterio.open(
                draft, "w", "GTiff", transform=TRANSFORM, tiled=True, compress="deflate", **profile
            ) as file:
                file.write(image.transpose(2, 0, 1))
                file.update_tags(TIFFTAG_IMAGEDESCRIPTION="Synthetic imagery drawn by Groundshift")
            draft.replace(path)
    return paths
