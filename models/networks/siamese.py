"""Groundshift's own network: a timm encoder shared by the dates, and a symmetric decoder."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from .base import Logits, Network, register

HEAD_WIDTH = 16


def unit(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Pyramid(nn.Module):
    """Merges feature maps, given finest first, into one map at the finest scale."""

    def __init__(self, channels: list[int], widths: list[int], depth: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(unit(c, w, 1) for c, w in zip(channels, widths, strict=True))
        self.narrow = nn.ModuleList(
            nn.Conv2d(coarse, fine, 1) for fine, coarse in zip(widths, widths[1:], strict=False)
        )
        # The finest scale costs the most and adds only edges, so one unit is enough there.
        self.mix = nn.ModuleList(
            nn.Sequential(*(unit(w, w) for _ in range(depth if level else 1)))
            for level, w in enumerate(widths)
        )

    def forward(self, maps: list[Tensor]) -> Tensor:
        merged: Tensor = self.mix[-1](self.lateral[-1](maps[-1]))
        for level in reversed(range(len(maps) - 1)):
            coarse = F.interpolate(self.narrow[level](merged), scale_factor=2.0)
            merged = self.mix[level](self.lateral[level](maps[level]) + coarse)
        return merged


@register("siamese")
class Siamese(Network):
    """The dates meet only as |a - b| and a + b, so their order cannot move a change.

    `zoom` resizes the input for the encoder while the heads still draw at full size: at 0.5 a
    house is large enough to recognise, for a quarter of the work.
    """

    def __init__(
        self,
        bands: int,
        encoder: str = "resnet18.tv_in1k",
        zoom: float = 0.5,
        widths: tuple[int, ...] = (32, 64, 96, 128),
        heads: int = 3,
        building_head: bool = False,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.zoom = zoom
        # Averaging as a convolution: runtimes pad a pooling layer's few bands to 16, at great cost.
        side = max(round(1 / zoom), 1)
        kernel = torch.eye(bands)[..., None, None].repeat(1, 1, side, side) / side**2
        self.average: Tensor
        self.register_buffer("average", kernel, persistent=False)
        self.encoder = timm.create_model(
            encoder,
            pretrained=pretrained,
            in_chans=bands,
            features_only=True,
            out_indices=tuple(range(len(widths))),
        )
        channels = self.encoder.feature_info.channels()  # type: ignore[operator,union-attr]
        self.decoder = Pyramid([2 * c for c in channels], list(widths), depth=2)
        self.stride = round(2 / zoom)
        self.heads = nn.Sequential(
            nn.Dropout2d(0.05),
            unit(widths[0], heads * HEAD_WIDTH),
            nn.Conv2d(heads * HEAD_WIDTH, heads * self.stride**2, 1, groups=heads),
        )
        self.buildings = None
        if building_head:
            upper = channels[1:]
            self.buildings = nn.Sequential(
                Pyramid(upper, [HEAD_WIDTH] * len(upper), depth=1), nn.Conv2d(HEAD_WIDTH, 1, 1)
            )

    def forward(self, before: Tensor, after: Tensor) -> Logits:
        images = torch.cat([before, after])
        if self.zoom < 1:
            images = F.conv2d(images, self.average, stride=round(1 / self.zoom))
        elif self.zoom > 1:
            images = F.interpolate(images, scale_factor=self.zoom, mode="bilinear")
        maps = self.encoder((images - 115.0) / 58.0)
        count = before.shape[0]
        pairs = [(features[:count], features[count:]) for features in maps]
        fused = [torch.cat([(a - b).abs(), a + b], 1) for a, b in pairs]
        change = F.pixel_shuffle(self.heads(self.decoder(fused)), self.stride)
        if self.buildings is None:
            return Logits(change)
        buildings = self.buildings(maps[1:])
        earlier, later = buildings[:count], buildings[count:]
        return Logits(change, torch.cat([earlier.expand_as(later), later], 1))
