"""FC-EF, FC-Siam-conc and FC-Siam-diff (Daudt, Le Saux and Boulch, ICIP 2018)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from .base import Logits, Network, register
from .blocks import by_date, centred, margin
from .fusions import make_fusion

ENCODER = [(16, 16), (32, 32), (64, 64, 64), (128, 128, 128)]
DECODER = [(16,), (32, 16), (64, 64, 32), (128, 128, 64)]


def units(inputs: int, outputs: tuple[int, ...], dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for a, b in pairwise((inputs, *outputs)):
        layers += [nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(inplace=True)]
        layers += [nn.Dropout2d(dropout)] if dropout else []
    return nn.Sequential(*layers)


class FullyConvolutional(Network):
    """A small U-Net. Without a fusion, the dates are stacked at the input."""

    default_fusion: str | None = None

    def __init__(
        self, bands: int, fusion: str | None = None, dropout: float = 0.2, pretrained: bool = False
    ) -> None:
        super().__init__()
        widths = [level[-1] for level in ENCODER]
        fusion = fusion or self.default_fusion
        self.fusion = make_fusion(fusion, widths) if fusion else None
        inputs = [bands if fusion else 2 * bands, *widths[:-1]]
        skips = self.fusion.channels if self.fusion else widths
        self.down = nn.ModuleList(
            units(i, level, dropout) for i, level in zip(inputs, ENCODER, strict=True)
        )
        self.enlarge = nn.ModuleList(
            nn.ConvTranspose2d(w, w, 3, 2, 1, output_padding=1) for w in widths
        )
        self.up = nn.ModuleList(
            units(w + skip, level, dropout)
            for w, skip, level in zip(widths, skips, DECODER, strict=True)
        )
        self.classifier = nn.Conv2d(widths[0], 2, 3, padding=1)

    def forward(self, before: Tensor, after: Tensor) -> Logits:
        both = (
            torch.cat([before, after])
            if self.fusion
            else torch.cat([before.expand_as(after), after], 1)
        )
        features, skips = centred(both), []
        for level in self.down:
            skips.append(level(features))
            features = F.max_pool2d(skips[-1], 2)
        if self.fusion:
            skips = self.fusion(*by_date(skips, before.shape[0]))
            features = features[before.shape[0] :]  # as in the paper: the later date's alone
        for enlarge, level, skip in reversed(list(zip(self.enlarge, self.up, skips, strict=True))):
            features = level(torch.cat([enlarge(features), skip], 1))
        return Logits(margin(self.classifier(features)))


@register("fc-ef")
class EarlyFusion(FullyConvolutional):
    pass


@register("fc-siam-conc")
class SiameseConcatenation(FullyConvolutional):
    default_fusion = "concat"


@register("fc-siam-diff")
class SiameseDifference(FullyConvolutional):
    default_fusion = "difference"
