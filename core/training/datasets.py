"""Training folders, read into memory and split by place."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ...models.card import Card
from ..arrays import Array
from ..job import GroundshiftError
from .recipe import Source

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".jp2", ".bmp"}


@dataclass
class Place:
    """One place on one or more dates, as (rows, columns, bands) bytes."""

    name: str
    dates: list[Array]
    label: Array  # 0 or 255
    pixel_size: float

    @cached_property
    def labelled_points(self) -> Array:
        """A thinned list of (x, y) inside the label, to centre crops on."""
        return np.argwhere(self.label[::4, ::4])[:, ::-1] * 4


def files_by_stem(folder: Path) -> dict[str, Path]:
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return {f.stem: f for f in files if f.suffix.lower() in IMAGE_SUFFIXES}


def matched_files(root: Path, folders: list[str]) -> dict[str, list[Path]]:
    """For each stem, its file in each of the folders."""
    tables = [files_by_stem(root / folder) for folder in folders]
    if not tables or not tables[0]:
        raise GroundshiftError(f"{root} needs images in folders named {', '.join(folders)}.")
    for folder, table in zip(folders, tables, strict=True):
        if missing := set().union(*tables) - set(table):
            raise GroundshiftError(
                f"{root / folder} has no file named {min(missing)}. Add it, or remove its partners."
            )
    return {stem: [table[stem] for table in tables] for stem in tables[0]}


def is_held_out(name: str, share: float) -> bool:
    """Depends on the name alone, so adding places never moves one across the split."""
    return zlib.crc32(name.encode()) % 1000 < share * 1000


def read_label(path: Path) -> Array:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise GroundshiftError(f"The label {path} cannot be read. Save it again as a PNG.")
    # Labels come as 0/1 and as 0/255.
    return (pixels > pixels.max() // 2).astype(np.uint8) * 255


def read_dates(paths: list[Path], card: Card) -> list[Array]:
    return [cv2.imread(str(p), cv2.IMREAD_COLOR_RGB) for p in paths]


def load_places(source: Source, root: Path, card: Card) -> tuple[list[Place], list[Place]]:
    """The source's places to train on, and those held out."""
    folder = root / source.path
    if not folder.is_dir():
        raise GroundshiftError(f"The training folder {folder} does not exist. Check --data.")
    subfolders = sorted(f.name for f in folder.iterdir() if f.is_dir())
    dates = {"pairs": ["A", "B"], "buildings": ["image"]}.get(
        source.kind, [name for name in subfolders if name != "label"]
    )
    labelled = source.kind != "unchanged" or "label" in subfolders
    train: list[Place] = []
    held: list[Place] = []
    for name, files in matched_files(folder, dates + ["label"] * labelled).items():
        images = read_dates(files[: len(dates)], card)
        label = read_label(files[-1]) if labelled else np.zeros(images[0].shape[:2], np.uint8)
        if any(image.shape[:2] != label.shape for image in images):
            raise GroundshiftError(f"The files named {name} in {folder} differ in size.")
        split = held if is_held_out(name, source.hold_out) else train
        split.append(Place(name, images, label, source.pixel_size))
    return train, held
