"""Small layers that several architectures use."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812


class Stack(nn.Module):
    """Joins maps along the channels. As a layer, it lets them be rounded before they are copied."""

    def forward(self, *maps: Tensor) -> Tensor:
        return torch.cat(maps, 1)


def unit(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def light_unit(inputs: int, outputs: int) -> nn.Sequential:
    """Depthwise-separable: about a ninth of the work of `unit`."""
    depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
    return nn.Sequential(depthwise, unit(inputs, outputs, 1))


def centred(images: Tensor) -> Tensor:
    """0-255 as -1 to 1, which BIT and its descendants take."""
    return images / 127.5 - 1


def scaled(features: Tensor, factor: float) -> Tensor:
    return F.interpolate(features, scale_factor=factor, mode="bilinear")


def resized(features: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(features, like.shape[-2:], mode="bilinear")


def by_date(maps: list[Tensor], earlier: int) -> tuple[list[Tensor], list[Tensor]]:
    """Splits maps of both dates, the `earlier` images first, into two lists of equal batches."""
    after = [features[earlier:] for features in maps]
    return [both[:earlier].expand_as(later) for both, later in zip(maps, after, strict=True)], after


def margin(two_classes: Tensor) -> Tensor:
    """The one logit that a softmax over (unchanged, changed) amounts to."""
    return two_classes[:, 1:] - two_classes[:, :1]


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: int,
    scale: float | None = None,
    dropout: float = 0.0,
) -> Tensor:
    """Attention over (batch, tokens, channels); heads take consecutive slices of the channels."""
    q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, scale=scale)
    return mixed.transpose(1, 2).flatten(2)


def tokens(features: Tensor) -> Tensor:
    return features.flatten(2).transpose(1, 2)


def as_map(sequence: Tensor, like: Tensor) -> Tensor:
    return sequence.transpose(1, 2).reshape(like.shape[0], -1, like.shape[2], like.shape[3])


def edge_strength(features: Tensor) -> Tensor:
    """Sobel's gradient of the channels' mean, as one channel."""
    across = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]], device=features.device) / 8
    kernels = torch.stack([across, across.T])[:, None].to(features.dtype)
    gradients = F.conv2d(features.mean(1, keepdim=True), kernels, padding=1)
    return (gradients.square().sum(1, keepdim=True) + 1e-6).sqrt()
