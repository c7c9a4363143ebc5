"""What every architecture provides."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from torch import Tensor, nn


class Logits(NamedTuple):
    change: Tensor  # (pairs, heads, rows, columns)
    buildings: Tensor | None = None  # (pairs, 2 dates, fewer rows, fewer columns)


class Network(nn.Module):
    """Takes two (pairs, bands, rows, columns) batches of 0-255 values; sides divide by 32.

    `before` may hold one image for every `after`, which is then encoded only once.
    """

    def forward(self, before: Tensor, after: Tensor) -> Logits:
        raise NotImplementedError


N = TypeVar("N", bound=type[Network])
ARCHITECTURES: dict[str, type[Network]] = {}


def register(name: str) -> Callable[[N], N]:
    def add(network: N) -> N:
        ARCHITECTURES[name] = network
        return network

    return add
