"""Deciding whether a trained network may run in integers on a CPU."""

from copy import deepcopy

import numpy as np
import torch

from ...models.integers import measure_ranges, round_to_integers
from ...models.networks.base import Network
from ...models.torch_device import as_batch
from .sampler import Sampler

BATCHES = 12
MOST_LOSS = 0.003  # of F1


def integer_ranges(network: Network, sampler: Sampler) -> dict[str, float]:
    """The card's ranges, from training batches; none if rounding would cost accuracy."""
    cpu, last = torch.device("cpu"), sampler.schedule.steps
    batches = [sampler.batch(last - n) for n in range(min(BATCHES, last))]
    pairs = [[as_batch(np.stack([s.dates[i] for s in b]), cpu) for i in (0, 1)] for b in batches]
    labels = np.array([sample.change for batch in batches for sample in batch])
    copy = deepcopy(network).to(cpu)

    def f1() -> float:
        with torch.inference_mode():
            logits = torch.cat([copy(*pair).change.mean(1) for pair in pairs]).numpy()
        found, true = (logits > 0) & (labels >= 0), labels > 0.5
        return float((2 * (found & true).sum() + 1) / (found.sum() + true.sum() + 1))

    exact, ranges = f1(), measure_ranges(copy, pairs[::2])
    round_to_integers(copy, ranges)
    return ranges if exact - f1() <= MOST_LOSS else {}
