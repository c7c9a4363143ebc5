"""BIT, the bitemporal image transformer (Chen, Qi and Shi, IEEE TGRS 2021)."""

import re
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from .base import Logits, Network, register
from .blocks import as_map, attend, by_date, centred, margin, scaled, tokens, unit
from .fusions import make_fusion

WIDTH, TOKENS, HEADS = 32, 4, 8
RENAMED = [
    (r"^resnet\.", "encoder."),
    (r"^transformer\.layers\.0\.", "mixer."),
    (r"^transformer_decoder\.layers\.", "decoder."),
    (r"\.0\.fn\.norm\.", ".norm."),
    (r"\.0\.fn\.fn\.to_out\.0\.", ".out."),
    (r"\.0\.fn\.fn\.to_([qkv]+)\.", r".\1."),
    (r"\.1\.fn\.norm\.", ".feed.0."),
    (r"\.1\.fn\.fn\.net\.0\.", ".feed.1."),
    (r"\.1\.fn\.fn\.net\.3\.", ".feed.3."),
    (r"^classifier\.([01])\.", r"classifier.0.\1."),
    (r"^classifier\.3\.", "classifier.1."),
]


class Layer(nn.Module):
    """As the authors have it: one norm for both sides, and scores scaled by the model's width."""

    def __init__(self, head_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.q, self.k, self.v = (
            nn.Linear(WIDTH, HEADS * head_width, bias=False) for _ in range(3)
        )
        self.out = nn.Linear(HEADS * head_width, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH)
        )

    def forward(self, sequence: Tensor, memory: Tensor) -> Tensor:
        memory = self.norm(memory)
        found = attend(
            self.q(self.norm(sequence)), self.k(memory), self.v(memory), HEADS, WIDTH**-0.5
        )
        sequence = sequence + self.out(found)
        return sequence + self.feed(sequence)


@register("bit")
class Bit(Network):
    """`head_width` is 64 in the variant dd8, and 8 in dedim8."""

    def __init__(
        self,
        bands: int,
        head_width: int = 8,
        depth: int = 8,
        fusion: str = "difference",
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        self.encoder: Any = timm.create_model(
            "resnet18.tv_in1k", pretrained, in_chans=bands, features_only=True, out_indices=(3,)
        )
        third = self.encoder.layer3[0]
        third.conv1.stride = third.downsample[0].stride = (1, 1)
        self.conv_pred = nn.Conv2d(256, WIDTH, 3, padding=1)
        self.conv_a = nn.Conv2d(WIDTH, TOKENS, 1, bias=False)
        self.pos_embedding = nn.Parameter(torch.randn(1, 2 * TOKENS, WIDTH))
        self.mixer = Layer(64)
        self.decoder = nn.ModuleList(Layer(head_width) for _ in range(depth))
        self.fusion = make_fusion(fusion, [WIDTH])
        self.classifier = nn.Sequential(
            unit(self.fusion.channels[0], WIDTH), nn.Conv2d(WIDTH, 2, 3, padding=1)
        )

    def forward(self, before: Tensor, after: Tensor) -> Logits:
        (features,) = self.encoder(centred(torch.cat([before, after])))
        features = self.conv_pred(F.interpolate(features, scale_factor=2.0))
        summary = self.conv_a(features).flatten(2).softmax(2) @ tokens(features)
        (a, a_summary), (b, b_summary) = by_date([features, summary], before.shape[0])
        joined = torch.cat([a_summary, b_summary], 1) + self.pos_embedding
        joined = self.mixer(joined, joined)
        decoded = []
        for date, memory in ((a, joined[:, :TOKENS]), (b, joined[:, TOKENS:])):
            pixels = tokens(date)
            for layer in self.decoder:
                pixels = layer(pixels, memory)
            decoded.append([as_map(pixels, date)])
        (fused,) = self.fusion(*decoded)
        return Logits(margin(self.classifier(scaled(fused, 4.0))))

    @classmethod
    def from_authors(cls, weights: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
        own: dict[str, Tensor] = {}
        for name, tensor in weights.items():
            if name.startswith(("resnet.layer4.", "resnet.fc.")):  # stored, and never run
                continue
            for pattern, replacement in RENAMED:
                name = re.sub(pattern, replacement, name)
            if ".qkv." in name:
                own |= {
                    name.replace("qkv", part): t
                    for part, t in zip("qkv", tensor.chunk(3), strict=True)
                }
            else:
                own[name] = tensor
        return {"head_width": len(own["decoder.0.q.weight"]) // HEADS}, own
