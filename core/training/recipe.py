"""A training recipe: the card to be, the schedule, and the data."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...models.card import Card
from ..job import GroundshiftError

# pairs: A/B/label with the change to learn.
# unchanged: one folder per date; ground under an optional label/ is left out.
# buildings: image/label of a single date.
Kind = Literal["pairs", "unchanged", "buildings"]


@dataclass(frozen=True)
class Source:
    path: str
    pixel_size: float
    kind: Kind = "pairs"
    weight: float = 1.0  # share of samples; 0 for data that only validates
    paste: float = 0.0  # chance that a sample gets buildings pasted in
    donor: bool = False  # its labelled buildings may be pasted elsewhere
    mostly_built: bool = False  # its change is nearly all construction, which teaches the kind
    hold_out: float = 0.0  # share of its places that is never trained on
    block: int = 0  # cut its images into places of about this many pixels a side
    validate: bool = False  # its held-out places calibrate the model
    name: str = ""
    credit: str = ""
    terms: str = "Not stated"
    open: bool = False


@dataclass(frozen=True)
class Losses:
    """The weight of each term."""

    cross_entropy: float = 2.0
    dice: float = 1.0
    focal: float = 0.0
    boundary: float = 0.0
    change: float = 1.0  # of a changed pixel in the cross-entropy, beside an unchanged one's 1
    small_objects: float = 0.0  # added to that for the pixels of small objects


@dataclass(frozen=True)
class Schedule:
    steps: int = 4000
    batch: int = 8
    crop: int = 256
    rate: float = 1e-3
    encoder_rate: float = 4e-4
    weight_decay: float = 0.05
    colour: float = 1.0  # strength of the changes to each date's look
    shift: float = 3.0  # most pixels between the dates
    swap: bool = False  # show half of the pairs in the wrong order
    losses: Losses = Losses()
    seed: int = 0
    start: str | None = None  # a model whose weights to begin with, where their shapes fit


@dataclass(frozen=True)
class Recipe:
    card: Card
    schedule: Schedule
    sources: list[Source]

    @classmethod
    def read(cls, path: Path) -> "Recipe":
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            return cls(
                Card(**table["model"]),
                Schedule(**table.get("schedule", {}), losses=Losses(**table.get("losses", {}))),
                [Source(**source) for source in table["data"]],
            )
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise GroundshiftError(
                f"The recipe {path} cannot be read: {error}. docs/training.md lists its keys."
            ) from error
