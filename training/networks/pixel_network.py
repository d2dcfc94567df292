"""The pixel network: a small U-Net that moves the sub-patch logits onto the photo's edges."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EMBEDDING_WIDTH = 8


def build_conv(
    input_width: int, output_width: int, stride: int = 1, dilation: int = 1
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(input_width, output_width, 3, stride, dilation, dilation), nn.ReLU()
    )


def upsample(maps: Tensor, factor: int) -> Tensor:
    return F.interpolate(maps, scale_factor=factor, mode="bilinear")


def compare_with_classes(embedding: Tensor, probability: Tensor) -> Tensor:
    """Return 4 maps: the log distance to the local and the global object and background means.

    `embedding` is (B, E, H / 2, W / 2) and `probability` is (B, 1, H / 4, W / 4).
    """
    coarse, distances = F.avg_pool2d(embedding, 2), []
    for weight in (probability.square(), (1 - probability).square()):
        sums = F.avg_pool2d(torch.cat([coarse * weight, weight], 1), 4)
        overall = sums.mean((2, 3), keepdim=True)
        local = F.avg_pool2d(F.avg_pool2d(sums, 3, 1, 1), 3, 1, 1) + 0.02 * overall
        means = (
            upsample(local[:, :-1] / (local[:, -1:] + 1e-5), 8),
            overall[:, :-1] / (overall[:, -1:] + 1e-5),
        )
        distances += [(embedding - mean).square().sum(1, keepdim=True) for mean in means]
    return (torch.cat(distances, 1) + 0.05).log() / 2


class PixelNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = build_conv(12, 16)
        self.embed = nn.Conv2d(16, EMBEDDING_WIDTH - 3, 1)
        self.down_quarter = build_conv(16 + 4, 32, stride=2)
        self.mix_quarter = build_conv(32 + 2, 32)
        self.eighth = nn.Sequential(
            build_conv(32, 48, stride=2),
            build_conv(48, 48, dilation=2),
            build_conv(48, 32, dilation=4),
        )
        self.up_quarter = nn.Sequential(build_conv(32, 32), nn.Conv2d(32, 16 + 1, 1))
        self.up_half = nn.Sequential(build_conv(16 + 16 + 4, 16), nn.Conv2d(16, 4, 3, padding=1))

    def forward(self, image: Tensor, logits: Tensor) -> Tensor:
        """Return (B, H, W) logits from (B, H, W, 3) uint8 RGB and (B, H / 4, W / 4) `logits`.

        H and W are multiples of 16.
        """
        image = image.permute(0, 3, 1, 2).float() / 64 - 2
        logits = logits[:, None].clamp(-10, 10)
        probability = logits.sigmoid()
        half = self.stem(F.pixel_unshuffle(image, 2))
        embedding = torch.cat([self.embed(half), F.avg_pool2d(image, 2)], 1)
        half = torch.cat([half, compare_with_classes(embedding, probability)], 1)
        quarter = torch.cat([self.down_quarter(half), logits / 4, 2 * probability - 1], 1)
        quarter = self.mix_quarter(quarter)
        quarter = self.up_quarter(quarter + upsample(self.eighth(quarter), 2))
        correction = self.up_half(torch.cat([upsample(quarter[:, 1:], 2), half], 1))
        return (upsample(logits + 4 * quarter[:, :1], 4) + 4 * F.pixel_shuffle(correction, 2))[:, 0]
