"""A run's verdicts as pieces of imagery with partial labels."""

from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np
import rasterio
import shapely

from ...models.scores import LEVELS
from ..arrays import Array
from ..imagery.box import Box
from ..inference.chunk import NODATA, patch_holes
from ..results import rasters
from ..results.record import reopen_scene
from ..results.run import Run
from ..results.store import open_store, to_shapes
from ..results.verdicts import has_area, is_reshaped, status_of
from ..vectors import repaired
from .datasets import Place

HELD_SHARE = 0.25
MOST_LESSONS = 600
# On ground that nobody judged, the new model is only asked to keep the old one's sure answers.
SURE_YES = 0.7
STIR = 15  # pixels


@dataclass
class Verdict:
    shape: shapely.Geometry
    is_change: bool
    trimmed: shapely.Geometry | None  # what the analyst cut off the engine's outline
    held: bool = False


@dataclass
class Lesson:
    place: Place
    verdict: Verdict
    inside: Array  # the verdict's own pixels


def read_verdicts(run: Run) -> list[Verdict]:
    verdicts = []
    with open_store(run.changes) as store:
        for rows, shapes in store.batches():
            for row, shape, whole in zip(rows, repaired(shapes), has_area(shapes), strict=True):
                status = status_of(row)
                is_change = status == "accepted" or (
                    row["drawn"] is None and status == "unreviewed"
                )
                if whole and (is_change or status == "rejected"):
                    edited = is_change and row["drawn"] is not None and is_reshaped(row)
                    trimmed = to_shapes([row["drawn"]])[0].difference(shape) if edited else None
                    verdicts.append(Verdict(shape, is_change, trimmed))
    return verdicts


def hold_out_by_place(runs: list[tuple[Run, list[Verdict]]], side: int) -> None:
    """Marks the verdicts of whole squares of ground, until about a quarter of all are held."""
    cells: dict[tuple[object, ...], list[Verdict]] = {}
    for run, verdicts in runs:
        grid = run.grid
        for verdict in verdicts:
            corner = np.floor_divide(verdict.shape.centroid.coords[0], side * grid.step)
            cells.setdefault((grid.crs or run.record["id"], *corner), []).append(verdict)
    groups = list(cells.values())
    room = round(HELD_SHARE * sum(map(len, groups)))
    for index in np.random.default_rng(0).permutation(len(groups)):
        if len(groups[index]) <= room:
            room -= len(groups[index])
            for verdict in groups[index]:
                verdict.held = True


def make_lessons(run: Run, verdicts: list[Verdict], side: int) -> list[Lesson]:
    """One square of imagery around each verdict."""
    grid, lessons = run.grid, []
    tree = shapely.STRtree([verdict.shape for verdict in verdicts])
    with (
        closing(reopen_scene(run)) as scene,
        rasterio.open(run.folder / rasters.PROBABILITY) as old,
    ):
        dates = scene.dates[0], scene.dates[-1]
        for verdict in verdicts[:: len(verdicts) // MOST_LESSONS + 1]:
            centre = grid.around(verdict.shape.representative_point())
            top, left = (
                max(min(c - side // 2, n - side), 0)
                for c, n in zip(centre[:2], grid.box.shape, strict=True)
            )
            box = Box(top, left, top + side, left + side).clipped(grid.box)
            stored = old.read(1, window=box.window)
            seen, probability = stored != NODATA, stored / LEVELS
            label = probability > SURE_YES
            # What it missed usually stirs it a little, so it is held to nothing near any stir.
            stirred = cv2.dilate(
                (seen & (stored > 0)).view(np.uint8), np.ones((STIR, STIR), np.uint8)
            )
            known = (stirred == 0) | label
            for other in (verdicts[i] for i in tree.query(grid.outline(box))):
                if other.trimmed is not None and not other.held:
                    cut = grid.covered(other.trimmed, box)
                    label[cut], known[cut] = False, True
                covered = grid.covered(other.shape, box)
                if other.trimmed is not None and not other.held:  # a fixed outline marks its edge
                    rim = cv2.dilate(covered.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
                    label[rim], known[rim] = False, True
                label[covered], known[covered] = other.is_change, not other.held
            images = [date.stretch.bytes(date.read(grid, box)[0]) for date in dates]
            images = patch_holes(images, [seen, seen])
            masks = [(mask * 255).astype(np.uint8) for mask in (label & seen, ~(known & seen))]
            if (inside := grid.covered(verdict.shape, box) & seen).any():
                place = Place(str(box), images, masks[0], grid.pixel_size, masks[1])
                lessons.append(Lesson(place, verdict, inside))
    return lessons
