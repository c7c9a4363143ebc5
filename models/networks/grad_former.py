"""A reconstruction of GRAD-Former (Ameta, Mishra, Hambarde and Shukla, arXiv 2603.01161).

Its authors' code and weights were not available. The skeleton is that of ELGC-Net, which they name
as their base; the gate and the attention follow summaries of the paper. It takes none of their
checkpoints, and their scores are not its scores.
"""

import math

import torch
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from .base import Logits, Network, register
from .blocks import as_map, attend, by_date, centred, tokens
from .changeformer import Tail
from .fusions import make_fusion

HEADS = 4


class Gate(nn.Module):
    """SEA: raises or lowers each channel by its energy beside the others'."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha, self.gamma, self.beta = (
            nn.Parameter(torch.full((width, 1, 1), start)) for start in (1.0, 0.0, 0.0)
        )

    def forward(self, features: Tensor) -> Tensor:
        energy = (features.square().sum((2, 3), keepdim=True) + 1e-5).sqrt() * self.alpha
        relative = energy / (energy.square().mean(1, keepdim=True) + 1e-5).sqrt()
        return features * (1 + torch.tanh(relative * self.gamma + self.beta))


class DifferentialAttention(nn.Module):
    """GLFR: one attention less a share of another, beside a purely local map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.split = nn.Conv2d(width, 2 * width, 1)
        self.log_share = nn.Parameter(torch.tensor(math.log(0.5)))

    def forward(self, features: Tensor) -> Tensor:
        query, key, value, local = F.gelu(self.split(features)).chunk(4, 1)
        q, k = (tokens(part).unflatten(2, (HEADS, 2, -1)) for part in (query, key))
        half = int(q.shape[-1])
        # Padded to the values' width: only then is attention fused, and its maps never stored.
        q, k, v = F.pad(q, (0, half)), F.pad(k, (0, half)), tokens(value).contiguous()
        first, second = (
            attend(q[:, :, :, n].flatten(2), k[:, :, :, n].flatten(2), v, HEADS, half**-0.5)
            for n in (0, 1)
        )
        return torch.cat([as_map(first - self.log_share.exp() * second, local), local], 1)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = (LayerNorm2d(width, eps=1e-6) for _ in range(2))
        self.gate, self.attention = Gate(width // 2), DifferentialAttention(width // 2)
        self.widen, self.narrow = nn.Conv2d(width, 4 * width, 1), nn.Conv2d(4 * width, width, 1)
        self.depthwise = nn.Conv2d(4 * width, 4 * width, 3, padding=1, groups=4 * width)

    def forward(self, features: Tensor) -> Tensor:
        normed = self.norm1(features)
        normed = normed - normed.mean((2, 3), keepdim=True)
        one, other = (normed * (normed.square().mean((2, 3), keepdim=True) + 1e-5).rsqrt()).chunk(
            2, 1
        )
        features = features + torch.cat([self.gate(one), self.attention(other)], 1)
        wide = F.gelu(self.widen(self.norm2(features)))
        return features + self.narrow(wide + F.gelu(self.depthwise(wide)))


@register("grad-former")
class GradFormer(Network):
    """Widths divide by 32. Attention is across pixels, so it is quadratic in a tile's area."""

    def __init__(
        self,
        bands: int,
        widths: tuple[int, ...] = (64, 96, 128, 256),
        depths: tuple[int, ...] = (3, 3, 4, 3),
        decoder: int = 256,
        fusion: str = "amalgam",
        light_decoder: bool = False,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(inputs, width, 7, 2 if n else 4, 3),
                *(Block(width) for _ in range(depths[n])),
            )
            for n, (inputs, width) in enumerate(zip((bands, *widths), widths, strict=False))
        )
        self.widen = nn.ModuleList(nn.Conv2d(width, decoder, 1) for width in widths)
        self.fusion = make_fusion(fusion, [decoder] * 4)
        self.compare = nn.ModuleList(nn.Conv2d(n, decoder, 1) for n in self.fusion.channels)
        self.tail = Tail(decoder, light_decoder)

    def forward(self, before: Tensor, after: Tensor) -> Logits:
        features, maps = centred(torch.cat([before, after])), []
        for stage, widen in zip(self.stages, self.widen, strict=True):
            features = stage(features)
            maps.append(widen(features))
        fused = self.fusion(*by_date(maps, before.shape[0]))
        return Logits(self.tail([F.gelu(c(m)) for c, m in zip(self.compare, fused, strict=True)]))
