"""A new model from an analyst's verdicts."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import torch

from ...models.card import Card
from ...models.networks.base import Network
from ...models.registry import Model, find_model
from ...models.torch_device import training_device
from ...models.weights import load_network
from ..job import Device, GroundshiftError, Listener, ignore
from ..progress import Progress
from ..results.run import Run
from .calibration import predict
from .lessons import Lesson, hold_out_by_place, make_lessons, read_verdicts
from .loop import fit
from .recipe import Losses, Schedule, Source
from .sampler import Sampler
from .train import CHECKPOINT, check_new, descendant, save_model

MIN_VERDICTS = 12
MIN_HELD = 6
STEPS = 400


def shared_model(runs: list[Run]) -> Model:
    if len({run.record["model"]["sha256"] for run in runs}) > 1:
        raise GroundshiftError(
            "These runs were made with different models. Choose runs of one model."
        )
    if any(len(run.dates) > 2 for run in runs):
        raise GroundshiftError("A model learns from runs of two dates, not from a series.")
    model = find_model(runs[0].locate(runs[0].record["model"]["reference"]))
    if not model.is_network:
        raise GroundshiftError(
            f"{model.card.id} is not a network, so it cannot learn from verdicts."
        )
    return model


def count_right(network: Network, card: Card, lessons: list[Lesson], device: torch.device) -> int:
    """Verdicts that the network agrees with over most of the polygon."""
    right = 0
    for lesson in lessons:
        logits = predict(network, lesson.place.dates, device)[lesson.inside]
        flagged = logits * card.calibration["scale"] + card.calibration["shift"] >= 0
        right += (flagged.mean() >= 0.5) == lesson.verdict.is_change
    return int(right)


def plain_words(before: int, after: int, held: int) -> str:
    if held < MIN_HELD:
        return (
            f"Only {held} verdicts could be held out, too few to tell whether the new model is "
            "better. Review more changes, in more places."
        )
    if after <= before:
        return (
            f"The new model is no better: it agrees with {after} of {held} held-out verdicts, and "
            f"the old one with {before}. Keep the old one, or review more changes."
        )
    return (
        f"The new model agrees with {after} of {held} held-out verdicts, "
        f"and the old one with {before}. Verdicts cannot show what it misses, so compare both "
        "on the map before you rely on it."
    )


def refine(
    folders: list[str],
    output: str,
    device: Device = "auto",
    steps: int = STEPS,
    listener: Listener = ignore,
) -> dict[str, Any]:
    target, progress = Path(output).resolve(), Progress(listener)
    check_new(target)
    runs = [Run.open(folder) for folder in folders]
    parent = shared_model(runs)
    card = parent.card
    judged = [(run, read_verdicts(run)) for run in runs]
    total = sum(len(verdicts) for _, verdicts in judged)
    if total < MIN_VERDICTS:
        raise GroundshiftError(
            f"There are {total} accepted, rejected or drawn polygons, too few to learn from. "
            f"Review at least {MIN_VERDICTS}; 50 is better."
        )
    pixel_size = runs[0].grid.pixel_size
    crop = 192 if pixel_size < 2 else 96
    hold_out_by_place(judged, crop)
    with progress.stage("Reading the verdicts", 0, 0.05):
        lessons = [
            one for run, verdicts in judged for one in make_lessons(run, verdicts, crop * 5 // 4)
        ]
    held = [lesson for lesson in lessons if lesson.verdict.held]
    taught = [lesson for lesson in lessons if not lesson.verdict.held]
    if not taught:
        raise GroundshiftError("None of the verdicts lies on ground that was seen on both dates.")

    where = training_device(device)
    network = load_network(card, parent.folder).to(where)
    before = count_right(network, card, held, where)
    schedule = Schedule(
        steps,
        crop=crop,
        rate=1e-4,
        encoder_rate=5e-5,
        colour=0.5,
        shift=1.5,
        losses=Losses(change=4),
    )
    cv2.setNumThreads(1)
    # A review is often mostly rejections. Alone, those teach a model to find nothing, so accepted
    # changes get most of each batch, and a building model also sees them pasted elsewhere.
    pasting = 0.5 if card.options.get("building_head") else 0.0
    sources = [
        Source("", pixel_size, weight=2, paste=pasting, donor=True),
        Source("", pixel_size, paste=pasting),
    ]
    groups = [
        [one.place for one in taught if one.verdict.is_change == kind] for kind in (True, False)
    ]
    if not groups[0]:
        sources[1] = Source("", pixel_size)
    sampler = Sampler(list(zip(sources, groups, strict=True)), schedule, pixel_size)
    with tempfile.TemporaryDirectory() as scratch, progress.stage("Learning", 0.05, 1) as advance:
        fit(
            network,
            sampler,
            where,
            Path(scratch, CHECKPOINT),
            lambda step, _: advance(step / steps),
        )
    after = count_right(network, card, held, where)

    data = {
        "name": f"{total} verdicts of a review",
        "credit": "",
        "terms": "Those of your imagery",
        "open": True,
    }
    child = replace(card, id=target.name, title=target.name, scores=[], training_data=[data])
    child = descendant(child, parent, f"refined on runs {', '.join(r.record['id'] for r in runs)}")
    result = {
        "verdicts": total,
        "held_out": len(held),
        "right_before": before,
        "right_after": after,
    }
    child.lineage[-1].update(result)
    save_model(network, child, target)
    better = len(held) >= MIN_HELD and after > before
    return result | {"better": better, "verdict": plain_words(before, after, len(held))}
