"""Losses over soft labels, where a negative label means that nobody knows."""

import torch
from torch import Tensor
from torch.nn import functional as F  # noqa: N812

from ...models.networks.base import Logits


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    errors = F.binary_cross_entropy_with_logits(
        logits, labels.expand_as(logits), weights, reduction="sum"
    )
    return errors / logits.numel()


def dice(logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
    """One minus the soft F1 of the whole batch."""
    found = logits.sigmoid() * known
    return 1 - (2 * (found * labels).sum() + 50) / (found.sum() + labels.sum() + 50)


def training_loss(logits: Logits, change: Tensor, buildings: Tensor) -> Tensor:
    heads = logits.change.float().contiguous()
    known = (change >= 0).float()[:, None]
    labels = change.clamp(min=0)[:, None]
    # Each head sees its own draw of the batch, so that heads disagree where the data is thin.
    draw = torch.empty(*heads.shape[:2], 1, 1, device=heads.device).uniform_(0, 2)
    loss = 2 * cross_entropy(heads, labels, known * draw)
    loss = loss + dice(heads.mean(1, keepdim=True), labels, known)
    if logits.buildings is not None:
        step = buildings.shape[-1] // logits.buildings.shape[-1]
        coarse = buildings[..., step // 2 :: step, step // 2 :: step]
        loss = loss + cross_entropy(
            logits.buildings.float(), coarse.clamp(min=0), (coarse >= 0).float()
        )
    return loss
