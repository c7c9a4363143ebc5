"""Running every chunk, on threads here or on a Dask cluster, and keeping each for a resume."""

import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..imagery.box import Box
from ..parallel import in_order
from .chunk import Work, analyse

Finished = tuple[Box, bytes, Array | None]  # packed, and as an array if that is at hand


def pack(layers: Array) -> bytes:
    return zlib.compress(layers.data, 1)


def unpack(packed: bytes, box: Box) -> Array:
    return np.frombuffer(zlib.decompress(packed), np.uint8).reshape(-1, *box.shape)


def on_threads(work: Work, boxes: list[Box], workers: int) -> Iterator[Finished]:
    def finish(box: Box) -> Finished:
        layers = analyse(work, box)
        return box, pack(layers), layers

    return in_order(finish, boxes, workers)


def stream(
    boxes: list[Box], store: Path, compute: Callable[[list[Box]], Iterable[Finished]]
) -> Generator[tuple[Box, Array, bool], None, None]:
    """Every chunk's layers, and whether they are new: an interrupted run left some in `store`."""
    store.mkdir(exist_ok=True)

    def path(box: Box) -> Path:
        return store / "_".join(map(str, box))

    missing = []
    for box in boxes:
        try:
            layers = unpack(path(box).read_bytes(), box)
        except (FileNotFoundError, zlib.error):  # zlib's checksum catches a half-written one
            missing.append(box)
        else:
            yield box, layers, False
    for box, packed, ready in compute(missing):
        path(box).write_bytes(packed)
        yield box, unpack(packed, box) if ready is None else ready, True
