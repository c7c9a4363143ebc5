"""Ways to bring two dates' features together. Any Siamese network here takes any of them.

A fusion takes each date's maps, finest first, and gives one map for each scale. The earlier
date's batch may be one image for every later one.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from .blocks import Stack, as_map, edge_strength, resized

WINDOW = 3
PROJECTION = 128


def cosine_distance(a: Tensor, b: Tensor) -> Tensor:
    return 1 - (F.normalize(a, dim=1) * F.normalize(b, dim=1)).sum(1, keepdim=True)


def cosine(a: Tensor, b: Tensor) -> Tensor:
    """Blind to a swing in brightness, which only scales a feature vector."""
    difference = (F.normalize(a, dim=1) - F.normalize(b, dim=1)).abs()
    return difference * cosine_distance(a, b) * int(a.shape[1]) ** 0.5


# Each is how many times its input's width it returns, and the function.
PLAIN: dict[str, tuple[int, Callable[[Tensor, Tensor], Tensor]]] = {
    "symmetric": (2, lambda a, b: torch.cat([(a - b).abs(), a + b], 1)),
    "concat": (2, lambda a, b: torch.cat([a.expand_as(b), b], 1)),
    "difference": (1, lambda a, b: (a - b).abs()),
    "amalgam": (3, lambda a, b: torch.cat([a.expand_as(b), b, b - a], 1)),
    "cosine": (1, cosine),
}


class Fusion(nn.Module):
    channels: list[int]


class Plain(Fusion):
    def __init__(self, name: str, channels: list[int]) -> None:
        super().__init__()
        growth, self.function = PLAIN[name]
        self.channels = [growth * width for width in channels]

    def forward(self, before: list[Tensor], after: list[Tensor]) -> list[Tensor]:
        return list(map(self.function, before, after))


class Projected(Fusion):
    """`symmetric`, and the size of learned blends of the difference.

    Channel by channel, |a - b| cannot say whether two features rose on the same date. This can.
    """

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.channels = [2 * width + width // 2 for width in channels]
        self.blends = nn.ModuleList(nn.Conv2d(n, n // 2, 1, bias=False) for n in channels)
        self.stacks = nn.ModuleList(Stack() for _ in channels)

    def forward(self, before: list[Tensor], after: list[Tensor]) -> list[Tensor]:
        return [
            stack((difference := a - b).abs(), a + b, blend(difference).abs())
            for a, b, blend, stack in zip(before, after, self.blends, self.stacks, strict=True)
        ]


class CrossAttention(Fusion):
    """Each date looks for itself among the other's neighbours, which forgives a small shift."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.channels = channels
        self.keys = nn.ModuleList(nn.Conv2d(width, 16, 1) for width in channels)
        self.gates = nn.ModuleList(nn.Conv2d(1, 1, 3, padding=1) for _ in channels)

    @staticmethod
    def _best_match(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        def neighbours(features: Tensor) -> Tensor:
            return F.unfold(features, WINDOW, padding=WINDOW // 2).unflatten(1, (-1, WINDOW**2))

        weights = (query.flatten(2)[:, :, None] * neighbours(key)).sum(1, keepdim=True) / 4
        return as_map((weights.softmax(2) * neighbours(value)).sum(2).transpose(1, 2), value)

    def forward(self, before: list[Tensor], after: list[Tensor]) -> list[Tensor]:
        fused = []
        for a, b, key, gate in zip(before, after, self.keys, self.gates, strict=True):
            a = a.expand_as(b)
            ka, kb = key(a), key(b)
            unmatched = (a - self._best_match(ka, kb, b)).abs() + (
                b - self._best_match(kb, ka, a)
            ).abs()
            new_edges = gate((edge_strength(a) - edge_strength(b)).abs()).sigmoid()
            fused.append(unmatched * (0.5 + new_edges))
        return fused


class Hierarchical(Fusion):
    """Another method at each of four scales, each behind a learned gate."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        if len(channels) != 4:
            raise ValueError("the hierarchical fusion needs a network with four scales")
        self.channels = [*channels[:3], PROJECTION]
        # Local, not global, pooling: the result must not depend on where a tile's border falls.
        self.attention = nn.Sequential(
            nn.AvgPool2d(5, 1, 2), nn.Conv2d(channels[0], channels[0], 1)
        )
        self.mask = nn.Conv2d(channels[2], 1, 1)
        self.edges = nn.Conv2d(1, 1, 3, padding=1)
        self.projection = nn.Conv2d(channels[3], PROJECTION, 1)
        self.gates = nn.Parameter(torch.zeros(4))

    def forward(self, before: list[Tensor], after: list[Tensor]) -> list[Tensor]:
        fine, second, third = ((a - b).abs() for a, b in zip(before[:3], after, strict=False))
        third = third * self.edges(edge_strength(before[2]) + edge_strength(after[2])).sigmoid()
        results = [
            fine * self.attention(fine).sigmoid(),
            second * resized(self.mask(third), second).sigmoid(),
            third,
            cosine(self.projection(before[3]), self.projection(after[3])),
        ]
        return [
            2 * gate * result for gate, result in zip(self.gates.sigmoid(), results, strict=True)
        ]


LEARNED: dict[str, Callable[[list[int]], Fusion]] = {
    "projected": Projected,
    "cross-attention": CrossAttention,
    "hierarchical": Hierarchical,
}
FUSIONS = [*PLAIN, *LEARNED]


def make_fusion(name: str, channels: list[int]) -> Fusion:
    if name not in FUSIONS:
        raise ValueError(f"unknown fusion {name!r}; known: {', '.join(FUSIONS)}")
    return Plain(name, channels) if name in PLAIN else LEARNED[name](channels)
