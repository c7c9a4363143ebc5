"""Drawn housing estates on real bare ground: pitched roofs in close rows, and all that comes
with them and is no building, such as streets, drives, lawns, pools, cars and trees."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ..arrays import Array
from .augment import smooth_noise
from .roofs import MATERIALS
from .synthesis import Sample

SHINGLES = [(95, 95, 98), (125, 122, 120), (70, 68, 70), (130, 112, 100), (160, 150, 140)]
PAVINGS = [(205, 200, 190), (175, 172, 165), (130, 130, 130), (85, 85, 90)]
LAWNS = [(85, 110, 65), (65, 85, 55), (130, 125, 90), (165, 145, 115), (105, 95, 80)]
TREE, POOL = (45, 65, 40), (85, 165, 185)
Rect = tuple[float, float, float, float]  # metres: along the street, then away from it


@dataclass
class Canvas:
    """One date's drawing, with the streets level."""

    paint: Array  # red, green, blue, opacity
    height: Array  # metres above the ground, for shadows
    pitch: Array  # metres above the eaves, for shading
    roofs: Array

    @classmethod
    def blank(cls, side: int) -> "Canvas":
        planes = (np.zeros((side, side), np.float32) for _ in range(3))
        return cls(np.zeros((side, side, 4), np.uint8), *planes)


@dataclass
class Plot:
    left: float
    street: float  # where it meets the street
    facing: int  # 1 if it lies below the street
    pixel_size: float

    def box(self, rect: Rect) -> tuple[slice, slice]:
        columns = self.left + rect[0], self.left + rect[1]
        rows = sorted(self.street + self.facing * metres for metres in rect[2:])
        top, bottom, left, right = (max(round(m / self.pixel_size), 0) for m in (*rows, *columns))
        return slice(top, bottom), slice(left, right)


def tint(rng: Generator, colours: list[tuple[int, int, int]]) -> Array:
    return np.multiply(colours[rng.integers(len(colours))], rng.uniform(0.85, 1.15))


def opaque(colour: Array | tuple[int, ...], opacity: float = 1.0) -> Array:
    return np.clip([*colour, 255 * opacity], 0, 255)


def wings(rng: Generator, width: float, front: float, depth: float) -> list[Rect]:
    """A main block, and smaller ones that jut from its front and back."""
    inset = rng.uniform(0, 0.25, 2) * depth
    rects = [(0.0, width, front + inset[0], front + depth - inset[1])]
    for _ in range(rng.integers(4)):
        wide = width * rng.uniform(0.35, 0.7)
        left = rng.choice([0, width - wide, rng.uniform(0, width - wide)])
        near = front + rng.choice([0, depth / 3])
        rects.append((left, left + wide, near, near + depth * 2 / 3))
    return rects


def raise_roof(canvas: Canvas, plot: Plot, rects: list[Rect], gabled: bool, eaves: float) -> None:
    for rect in rects:
        box = plot.box(rect)
        rows, columns = (
            np.minimum(np.arange(n), np.arange(n)[::-1]) for n in canvas.roofs[box].shape
        )
        slope = np.minimum(rows[:, None], columns)
        if gabled:
            slope = rows[:, None] + 0 * columns if len(rows) < len(columns) else 0 * slope + columns
        canvas.pitch[box] = np.maximum(canvas.pitch[box], (slope + 1) * plot.pixel_size)
        canvas.height[box], canvas.roofs[box] = eaves, 1


def garden(rng: Generator, canvas: Canvas, plot: Plot, width: float, depth: float) -> None:
    for _ in range(rng.integers(4)):
        x, y, size = rng.uniform(0, width), rng.uniform(0, depth), rng.uniform(1.5, 6)
        box = plot.box((x, x + size, y, y + size))
        if rng.random() < 0.15:
            canvas.paint[box] = opaque(tint(rng, [POOL]))
            continue
        rows, columns = (np.linspace(-1, 1, n) for n in canvas.roofs[box].shape)
        crown = np.hypot(rows[:, None], columns) < rng.uniform(0.7, 1.2, (len(rows), len(columns)))
        canvas.paint[box][crown], canvas.height[box][crown] = opaque(tint(rng, [TREE])), size / 2


def lay_out(rng: Generator, side: int, pixel_size: float, ground: Array) -> list[Canvas]:
    canvases, metres = [Canvas.blank(side) for _ in range(2)], side * pixel_size
    width, depth, front = rng.uniform(8, 21), rng.uniform(10, 23), rng.uniform(3, 9)
    gap = rng.uniform(1.5, 4) if rng.random() < 0.65 else rng.uniform(4, 25)
    deep, street = front + depth + rng.uniform(3, 14), rng.uniform(6, 11)
    road, drive, lawn = tint(rng, PAVINGS), tint(rng, PAVINGS[:2]), tint(rng, LAWNS)
    palette = [SHINGLES, SHINGLES, MATERIALS, [tuple(ground)]][rng.integers(4)]
    has_streets = rng.random() < 0.5
    taken, standing = rng.uniform(0.4, 1.3), has_streets * rng.uniform(-0.2, 0.8)
    slabs, gables, turf = has_streets * rng.uniform(-0.4, 0.5), rng.uniform(-0.5, 1), rng.random()
    paved = canvases[0 if has_streets else 1 :]
    for y in np.arange(rng.uniform(0, deep), metres + deep, 2 * deep + street):
        if rng.random() < 0.15:
            continue
        kerb = Plot(0, y, 1, pixel_size)
        for canvas in paved:
            canvas.paint[kerb.box((0, metres, -1.2, street + 1.2))] = opaque(drive)
            canvas.paint[kerb.box((0, metres, 0, street))] = opaque(road)
        for edge, facing in ((y - 1.2, -1), (y + street + 1.2, 1)):
            for left in np.arange(rng.uniform(0, width), metres, width + gap):
                plot, luck = Plot(left, edge, facing, pixel_size), rng.random()
                if luck < 0.05:  # a side street
                    for canvas in paved:
                        canvas.paint[plot.box((0, street, -2, deep))] = opaque(road)
                if not 0.05 <= luck < taken:
                    continue
                rects = wings(rng, width * rng.uniform(0.85, 1), front, depth * rng.uniform(0.8, 1))
                is_old, at = rng.random() < standing, rng.uniform(0, width - 5)
                roof = tint(rng, palette) + rng.normal(0, 4, 3)
                gabled, eaves = rng.random() < gables, rng.choice([3.0, 6.0])
                for canvas in canvases[0 if is_old else 1 :]:
                    yard = plot.box((-gap / 2, width + gap / 2, 0, deep))
                    canvas.paint[yard] = opaque(
                        tint(rng, [tuple(lawn)]), turf * rng.uniform(0.6, 1)
                    )
                    canvas.height[plot.box((-gap / 2, width + gap / 2, deep - 0.5, deep))] = 1.5
                    canvas.paint[plot.box((at, at + 5, 0, front + depth / 2))] = opaque(drive)
                    car = plot.box((at + 1, at + 3, front - 5, front - 0.5))
                    canvas.paint[car] = opaque(tint(rng, MATERIALS))
                    garden(rng, canvas, plot, width - 4, deep - 4)
                    raise_roof(canvas, plot, rects, gabled, eaves)
                    for rect in rects:
                        canvas.paint[plot.box(rect)] = opaque(roof)
                if not is_old and rng.random() < slabs:
                    for rect in rects:
                        canvases[0].paint[plot.box(rect)] = opaque(drive, 0.7)
    return canvases


def render(rng: Generator, canvas: Canvas, ground: Array, view: Array, pixel_size: float) -> Array:
    """Paints the ground in place, under a sun of its own, and returns where the roofs are."""
    turn = rng.uniform(0, 2 * np.pi)
    sun = np.array([np.cos(turn), np.sin(turn)])
    slopes = [cv2.Sobel(canvas.pitch, -1, 1 - n, n) / (8 * pixel_size) for n in (0, 1)]
    light = 1 + rng.uniform(0.05, 0.4) * (slopes[0] * sun[0] + slopes[1] * sun[1]).clip(-1, 1)
    reach = sun[::-1] * rng.uniform(0.15, 1) / pixel_size
    shadow = np.logical_or.reduce(
        [
            np.roll(canvas.height >= h, np.round(reach * h).astype(int), (0, 1))
            for h in (1.4, 2, 3, 4.5, 6)
        ]
    )
    light = np.where(canvas.roofs > 0, light, 1 - rng.uniform(0.3, 0.8) * (shadow > canvas.height))

    def turned(plane: Array) -> Array:
        return cv2.warpAffine(plane, view, ground.shape[1::-1])

    paint = turned(cv2.cvtColor(canvas.paint, cv2.COLOR_RGBA2mRGBA)).astype(np.float32)
    cover = paint[..., 3:] / 255
    fine, coarse = (smooth_noise(rng, ground.shape, c) * rng.uniform(0, 0.04) for c in (2, 9))
    mottle = 1 + fine + coarse
    drawn = (paint[..., :3] * mottle[..., None] + ground * (1 - cover)) * turned(light)[..., None]
    ground[:] = cv2.GaussianBlur(drawn, (0, 0), rng.uniform(0.4, 0.9)).clip(0, 255)
    return turned(canvas.roofs)


def develop(rng: Generator, sample: Sample, pixel_size: float) -> None:
    """Builds an estate on a sample that holds no building; part of it may stand on both dates."""
    crop = len(sample.change)
    side = int(crop * 1.45)
    canvases = lay_out(rng, side, pixel_size, np.median(sample.dates[0][::8, ::8], axis=(0, 1)))
    view = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 360), 1)
    view[:, 2] -= (side - crop) / 2
    leaning = view.copy()
    leaning[:, 2] += rng.uniform(-3, 3, 2)
    for date, where in enumerate((leaning, view)):
        sample.buildings[date] = render(rng, canvases[date], sample.dates[date], where, pixel_size)
    sample.change = cv2.warpAffine(canvases[1].roofs - canvases[0].roofs, view, (crop, crop))
