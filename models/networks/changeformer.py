"""ChangeFormer V6 (Bandara and Patel, IGARSS 2022)."""

import re
from typing import Any

import torch
from timm.layers import DropPath
from torch import Tensor, nn

from .base import Logits, Network, register
from .blocks import as_map, attend, by_date, centred, light_unit, margin, resized, tokens
from .fusions import make_fusion

REDUCTIONS = (8, 4, 2, 1)
RENAMED = [
    (r"^Tenc_x2\.patch_embed(\d)\.proj", r"stages.#\1.embed"),
    (r"^Tenc_x2\.patch_embed(\d)\.norm", r"stages.#\1.opening"),
    (r"^Tenc_x2\.norm(\d)", r"stages.#\1.closing"),
    (r"^Tenc_x2\.block(\d)", r"stages.#\1.blocks"),
    (r"\.(attn|mlp)\.(dwconv\.)?", "."),
    (r"^TDec_x2\.linear_c(\d)\.proj", r"widen.#\1"),
    (r"^TDec_x2\.diff_c(\d)", r"compare.#\1"),
    (r"^TDec_x2\.make_pred_c(\d)", r"sketch.#\1"),
    (r"^TDec_x2\.linear_fuse", "tail.merge"),
    (r"^TDec_x2\.convd2x\.conv2d", "tail.enlarge.0"),
    (r"^TDec_x2\.dense_2x\.0\.(conv\d)\.conv2d", r"tail.enlarge.1.\1"),
    (r"^TDec_x2\.convd1x\.conv2d", "tail.enlarge.2"),
    (r"^TDec_x2\.dense_1x\.0\.(conv\d)\.conv2d", r"tail.enlarge.3.\1"),
    (r"^TDec_x2\.change_probability\.conv2d", "tail.enlarge.4"),
]


class Block(nn.Module):
    def __init__(self, width: int, heads: int, reduction: int, dropout: float, skip: float) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = (nn.LayerNorm(width, 1e-6) for _ in range(2))
        self.q, self.kv, self.proj = (nn.Linear(width, n * width) for n in (1, 2, 1))
        self.sr = nn.Conv2d(width, width, reduction, reduction) if reduction > 1 else None
        self.norm = nn.LayerNorm(width) if reduction > 1 else nn.Identity()
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.dwconv = nn.Conv2d(4 * width, 4 * width, 3, padding=1, groups=4 * width)
        self.drop, self.skip = nn.Dropout(dropout), DropPath(skip)

    def forward(self, sequence: Tensor, like: Tensor) -> Tensor:
        normed = self.norm1(sequence)
        memory = self.norm(tokens(self.sr(as_map(normed, like)))) if self.sr else normed
        key, value = self.kv(memory).chunk(2, 2)
        found = attend(self.q(normed), key, value, self.heads, dropout=self.drop.p * self.training)
        sequence = sequence + self.skip(self.drop(self.proj(found)))
        wide = tokens(self.dwconv(as_map(self.fc1(self.norm2(sequence)), like)))
        return sequence + self.skip(self.drop(self.fc2(self.drop(nn.functional.gelu(wide)))))


class Stage(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, blocks: list[Block]) -> None:
        super().__init__()
        self.embed = nn.Conv2d(inputs, width, 7, stride, 3)
        self.opening, self.closing = nn.LayerNorm(width), nn.LayerNorm(width, 1e-6)
        self.blocks = nn.ModuleList(blocks)

    def forward(self, features: Tensor) -> Tensor:
        features = self.embed(features)
        sequence = self.opening(tokens(features))
        for block in self.blocks:
            sequence = block(sequence, features)
        return as_map(self.closing(sequence), features)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        return features + 0.1 * self.conv2(self.conv1(features).relu())


class Tail(nn.Module):
    """From four scales, finest first, to two logits for each pixel. GRAD-Former ends alike."""

    def __init__(self, width: int, light: bool) -> None:
        super().__init__()
        self.merge = nn.Sequential(nn.Conv2d(4 * width, width, 1), nn.BatchNorm2d(width))
        if light:
            layers = [
                light_unit(width, width),
                light_unit(width, width),
                nn.Conv2d(width, 2 * 16, 1),
                nn.PixelShuffle(4),
            ]
        else:
            layers = [
                m
                for _ in range(2)
                for m in (nn.ConvTranspose2d(width, width, 4, 2, 1), Residual(width))
            ]
            layers.append(nn.Conv2d(width, 2, 3, padding=1))
        self.enlarge = nn.Sequential(*layers)

    def forward(self, maps: list[Tensor]) -> Tensor:
        stacked = torch.cat([resized(features, maps[0]) for features in reversed(maps)], 1)
        return margin(self.enlarge(self.merge(stacked)))


def pair_of_convolutions(inputs: int, outputs: int) -> list[nn.Module]:
    """With the ReLU before the norm, as the authors have it."""
    first, second = (nn.Conv2d(n, outputs, 3, padding=1) for n in (inputs, outputs))
    return [first, nn.ReLU(), nn.BatchNorm2d(outputs), second]


@register("changeformer")
class ChangeFormer(Network):
    def __init__(
        self,
        bands: int,
        widths: tuple[int, ...] = (64, 128, 320, 512),
        depths: tuple[int, ...] = (3, 3, 4, 3),
        heads: tuple[int, ...] = (1, 2, 4, 8),
        decoder: int = 256,
        dropout: float = 0.1,
        fusion: str = "concat",
        light_decoder: bool = False,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        skips = iter(torch.linspace(0, dropout, sum(depths)).tolist())
        self.stages = nn.ModuleList()
        for n, (inputs, width) in enumerate(zip((bands, *widths), widths, strict=False)):
            blocks = [
                Block(width, heads[n], REDUCTIONS[n], dropout, next(skips))
                for _ in range(depths[n])
            ]
            self.stages.append(Stage(inputs, width, 2 if n else 4, blocks))
        self.widen = nn.ModuleList(nn.Linear(width, decoder) for width in widths)
        self.fusion = make_fusion(fusion, [decoder] * 4)
        self.compare = nn.ModuleList(
            nn.Sequential(*pair_of_convolutions(n, decoder), nn.ReLU())
            for n in self.fusion.channels
        )
        self.sketch = nn.ModuleList(
            nn.Sequential(*pair_of_convolutions(decoder, 2)) for _ in widths
        )
        self.tail = Tail(decoder, light_decoder)

    def forward(self, before: Tensor, after: Tensor) -> Logits:
        features, maps = centred(torch.cat([before, after])), []
        for stage, widen in zip(self.stages, self.widen, strict=True):
            features = stage(features)
            maps.append(as_map(widen(tokens(features)), features))
        fused = self.fusion(*by_date(maps, before.shape[0]))
        maps = [compare(features) for compare, features in zip(self.compare, fused, strict=True)]
        for level in (2, 1, 0):
            maps[level] = maps[level] + resized(maps[level + 1], maps[level])
        sketches = tuple(
            margin(head(m)) for head, m in zip(self.sketch, maps, strict=True) if self.training
        )
        return Logits(self.tail(maps), sketches=sketches)

    @classmethod
    def from_authors(cls, weights: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
        own = {}
        for name, tensor in weights.items():
            for pattern, replacement in RENAMED:
                name = re.sub(pattern, replacement, name)
            own[re.sub(r"#(\d)", lambda stage: str(int(stage[1]) - 1), name)] = tensor
        return {"decoder": len(own["widen.0.weight"])}, own
