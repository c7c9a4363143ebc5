"""The optimiser's loop, resumable from its last checkpoint."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ...models.networks.base import Network
from ...models.torch_device import as_batch, mixed_precision
from ..job import GroundshiftError
from .losses import training_loss
from .recipe import Schedule
from .sampler import Sampler

CHECKPOINT_SECONDS = 60
DECAY_SHARE = 0.6


def rate_factor(step: int, steps: int) -> float:
    """Warm up, hold, then fall to zero. Until the fall begins, `steps` can still be changed."""
    return min((step + 1) / min(300, steps / 10), 1.0, (steps - step) / (DECAY_SHARE * steps))


def make_optimiser(network: Network, schedule: Schedule) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        rate = schedule.encoder_rate if name.startswith("encoder.") else schedule.rate
        decay = schedule.weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": p, "peak": rate, "weight_decay": decay} for (rate, decay), p in groups.items()],
        fused=True,
    )


def save_checkpoint(
    path: Path, network: Network, optimiser: torch.optim.Optimizer, step: int
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    tensors["loop/step"] = torch.tensor(step)
    draft = path.with_suffix(".part")
    save_file({name: value.contiguous() for name, value in tensors.items()}, draft)
    draft.replace(path)


def load_checkpoint(path: Path, network: Network, optimiser: torch.optim.Optimizer) -> int:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in load_file(path).items():
        part, name = key.split("/")
        # The fused optimiser walks memory, so its state must be laid out as the weights are.
        laid_out = value.to(memory_format=torch.channels_last) if value.ndim == 4 else value
        parts.setdefault(part, {})[name] = laid_out
    try:
        network.load_state_dict(parts.pop("network"))
    except RuntimeError as error:
        raise GroundshiftError(
            f"{path.parent} holds an interrupted training of another network. Delete that folder."
        ) from error
    step = int(parts.pop("loop")["step"])
    state = {int(index): values for index, values in parts.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return step


def fit(
    network: Network,
    sampler: Sampler,
    device: torch.device,
    checkpoint: Path,
    report: Callable[[int, float], None],
) -> None:
    """Trains in place; `report` gets each finished step and its loss."""
    schedule = sampler.schedule
    network.to(device).to(memory_format=torch.channels_last).train()
    optimiser = make_optimiser(network, schedule)
    start = load_checkpoint(checkpoint, network, optimiser) if checkpoint.exists() else 0
    saved = time.monotonic()
    for step in range(start, schedule.steps):
        torch.manual_seed(schedule.seed + step)
        samples = sampler.batch(step)
        before, after = (as_batch(np.stack([s.dates[i] for s in samples]), device) for i in (0, 1))
        change = torch.from_numpy(np.stack([s.change for s in samples])).to(device)
        buildings = torch.from_numpy(np.stack([s.buildings for s in samples])).to(device)
        with mixed_precision(device, training=True):
            logits = network(before, after)
        loss = training_loss(logits, change, buildings, schedule.losses)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3.0, foreach=True)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * rate_factor(step, schedule.steps)
        optimiser.step()
        if time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == schedule.steps:
            save_checkpoint(checkpoint, network, optimiser, step + 1)
            saved = time.monotonic()
        report(step + 1, loss.item())
    network.eval()
