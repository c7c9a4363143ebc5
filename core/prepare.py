"""From a job's files to a scene that is aligned, masked and on one scale."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from ..models.classical import soften
from ..models.registry import Model
from .arrays import Array
from .choice import STRETCH, choose_model, select_bands, suits
from .imagery.box import Box
from .imagery.collar import Collar
from .imagery.dates import is_later
from .imagery.masks import mask_clouds, mask_terrain, user_mask
from .imagery.overlap import find_overlap, pixels_under
from .imagery.radiometry import fit_stretches
from .imagery.raster import Raster
from .imagery.registration import REACH, Registration, from_tie_points, register
from .imagery.retile import needs_copy, retile
from .imagery.scene import Date, Scene
from .imagery.source import Source, open_source
from .job import GroundshiftError, Job
from .progress import Progress

SAMPLE_PIXELS = 120_000
SAMPLE_PATCHES = 64
MAX_DATES = 60


@dataclass
class Sample:
    """The same scattered pixels on every date."""

    pixels: list[Array]  # (pixels, bands), in each file's units
    seen: list[Array]


@dataclass
class Setting:
    """What a job comes to once its files have been opened."""

    scene: Scene
    model: Model
    pixel_sizes: list[float]  # of each date's own pixels, in metres
    registrations: dict[int, Registration] = field(default_factory=dict)

    def windows(self) -> list[tuple[Raster, Box]]:
        """Each file of imagery, and the part of it that the run can touch."""
        grid = self.scene.grid
        reach = int(np.ceil(2 * REACH * max(max(self.pixel_sizes) / grid.pixel_size, 1)))
        ground = grid.outline(self.scene.context.grown(reach))
        rasters = [raster for date in self.scene.dates for raster in date.source.used]
        return [(r, pixels_under(r.georef, ground, grid.crs)) for r in rasters]


def in_order(sources: list[Source], progress: Progress) -> list[Source]:
    for a, b in combinations(sources, 2):
        paths = a.image.source, b.image.source
        same = os.path.samefile(*paths) if all(map(os.path.exists, paths)) else len(set(paths)) == 1
        if same and a.band_names == b.band_names:
            raise GroundshiftError(f"{a.name} was chosen twice. Choose an image of another date.")
    if len(sources) == 2:
        before, after = (source.date for source in sources)
        if is_later(before, after):
            progress.warn(
                f"The before image ({before}) is later than the after image ({after}), so built "
                "and removed are the wrong way round. Swap the images or correct the dates."
            )
        return sources
    if len(sources) > MAX_DATES:
        raise GroundshiftError(f"A series takes at most {MAX_DATES} dates. Leave some out.")
    if undated := [source.name for source in sources if not source.date]:
        raise GroundshiftError(
            f"No date was found in the name or metadata of {', '.join(undated)}. "
            "Type the dates in the list, or give them with --dates."
        )
    ordered = sorted(sources, key=lambda source: source.date or "")
    for a, b in pairwise(ordered):
        if not is_later(b.date, a.date):
            raise GroundshiftError(
                f"{a.name} ({a.date}) and {b.name} ({b.date}) cannot be put in order. "
                "Type the dates in the list, or give them with --dates."
            )
    return ordered


def open_setting(job: Job, progress: Progress) -> Setting:
    """Reads headers only, so that whatever can be refused is refused at once."""
    sources = in_order([open_source(image) for image in job.images], progress)
    overlap = find_overlap(sources, job.aoi, job.pixel_size)
    model, reason = choose_model(job.model, sources, max(overlap.pixel_sizes))
    bands = select_bands(model.card, sources)
    if any(len(source.files) > 1 for source in sources):  # its bands may differ in pixel size
        overlap = find_overlap(sources, job.aoi, job.pixel_size)
    native = max(overlap.pixel_sizes)
    if reason:
        progress.notice(reason)
    elif not suits(model.card, native):
        progress.warn(
            f"{native:.3g} m pixels are outside the range of {model.card.id}. Expect misses."
        )
    asked = job.pixel_size if overlap.crs else None
    own = model.card.pixel_size
    if asked and own and not own / STRETCH <= asked <= own * STRETCH:
        raise GroundshiftError(
            f"The model {model.card.id} works at {own:g} m and cannot be run at {asked:g} m. "
            "Leave the pixel size out."
        )
    grid = overlap.grid(asked or own or native)
    dates = [Date(s, user_mask(s.image.mask, grid.crs) if s.image.mask else None) for s in sources]
    return Setting(
        Scene(grid, dates, bands, overlap.shape, overlap.chosen, overlap.surroundings(grid)),
        model,
        overlap.pixel_sizes,
    )


def make_readable(setting: Setting, scratch: Path, progress: Progress) -> None:
    """Copies what is slow to read in windows, and finds undeclared collars."""
    windows = setting.windows()
    slow = [(raster, box) for raster, box in windows if needs_copy(raster, box)]
    with ThreadPoolExecutor(4) as pool:
        if slow:
            with progress.stage("Preparing the images", 0.0, 0.03) as advance:
                tasks = [
                    pool.submit(
                        retile, *part, scratch / f"{n}.tif", (lambda _: None) if n else advance
                    )
                    for n, part in enumerate(slow)
                ]
                for task in tasks:
                    task.result()
        collars = pool.map(lambda part: Collar.find(part[0].stored, part[1]), windows)
        for (raster, _), collar in zip(windows, collars, strict=True):
            raster.collar = collar


def align(setting: Setting, job: Job, progress: Progress) -> None:
    scene = setting.scene
    forgiven = setting.model.card.tolerance / scene.grid.unit
    for index, date in enumerate(scene.dates[:-1]):
        if job.tie_points and index == 0:
            setting.registrations[index] = from_tie_points(scene, date, job.tie_points)
            continue
        if not job.align:
            continue
        # In a series the last date may be under cloud; the others are aligned to it already.
        earlier = [scene.dates[i] for i, r in setting.registrations.items() if r.reliable]
        for reference in [scene.dates[-1], *earlier[-2:]]:
            result = register(scene, date, reference, max(setting.pixel_sizes))
            if result.reliable:
                break
        else:
            progress.warn(
                f"{date.source.name} could not be matched reliably to the later image, so it was "
                "left where it lies. If the dates look shifted, give tie points from QGIS's "
                "Georeferencer."
            )
        # Left in place, each outline sits on its building in the analyst's own layer, whichever
        # date has it, and so the order of the dates cannot move it.
        if result.shift and len(scene.dates) == 2 and result.is_within(forgiven):
            date.shift = result.shift = None
        setting.registrations[index] = result


def take_sample(scene: Scene, boxes: list[Box], soft: bool) -> Sample:
    share = min(SAMPLE_PIXELS / sum(box.size for box in boxes), 1)

    def pick(box: Box) -> list[tuple[Array, Array]]:
        chosen = np.arange(box.size)
        if share < 1:
            chosen = np.random.default_rng(np.abs(box)).integers(
                box.size, size=int(box.size * share) + 1
            )
        reads = [date.read(scene.grid, box) for date in scene.dates]
        if soft:
            seen = [unseen == 0 for _, unseen in reads]
            reads = [(soften(p, s), u) for (p, u), s in zip(reads, seen, strict=True)]
        return [(p.reshape(box.size, -1)[chosen], u.ravel()[chosen] == 0) for p, u in reads]

    with ThreadPoolExecutor(4) as pool:
        by_date = list(zip(*pool.map(pick, boxes), strict=True))
    return Sample(*([np.concatenate([p[i] for p in parts]) for parts in by_date] for i in (0, 1)))


def sample_scene(scene: Scene, soft: bool = False) -> Sample:
    """Looks harder, and at last everywhere, where the first patches show next to nothing."""
    area = scene.grid.box.size
    for most in (SAMPLE_PATCHES, 16 * SAMPLE_PATCHES, max(4 * area // 512**2, 1)):
        side = 512 if most > 16 * SAMPLE_PATCHES else 192
        sample = take_sample(scene, scene.patches(scene.grid, side, most), soft)
        compared = (np.sum(sample.seen, axis=0) >= 2).sum()
        if compared >= 2000 or most * side**2 >= 2 * area:
            break
    if compared:
        return sample
    blank = [d.source.name for d, s in zip(scene.dates, sample.seen, strict=True) if not s.any()]
    raise GroundshiftError(
        f"{blank[0]} shows no ground in this area: it is all nodata or cloud. Choose another "
        "image or another area."
        if blank
        else "No ground is visible on two dates: where one has data, the other has nodata or "
        "cloud. Choose another image or another area."
    )


def prepare(setting: Setting, job: Job, scratch: Path, progress: Progress) -> Sample:
    """Completes the scene. The sample is what its stretches were fitted to."""
    scene = setting.scene
    make_readable(setting, scratch, progress)
    with progress.stage("Finding clouds and shadows", 0.03, 0.04):
        mask_clouds(scene, max(setting.pixel_sizes))
        sunless = mask_terrain(scene, job.context.dem) if job.context.dem else []
        if sunless and job.context.max_slope is None:
            progress.warn(
                f"Terrain shadow was not masked on {', '.join(sunless)}: the sun's position is "
                "not known. Give its elevation and azimuth."
            )
    with progress.stage("Aligning the dates", 0.04, 0.07):
        align(setting, job, progress)
    with progress.stage("Matching the colours", 0.07, 0.08):
        sample = sample_scene(scene, soft=not setting.model.is_network)
        stretches = fit_stretches(sample.pixels, sample.seen, setting.model.card.normalisation)
        for date, stretch in zip(scene.dates, stretches, strict=True):
            date.stretch = stretch
    return sample
