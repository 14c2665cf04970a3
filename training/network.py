"""A small U-Net. It works at half resolution and below, where a processor is quickest."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ramiform.trace.segment.bands import COARSE_ANSWERS, FINE_ANSWERS, N_BANDS

WIDTHS = (32, 48, 64, 80, 80)  # channels at strides 2, 4, 8, 16 and 32
RARE = -3.0  # the log odds at which every answer starts


class Layer(nn.Module):
    """Convolution and batch norm. The weights are kept as a matrix, which Muon needs."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        fan_in = size * size * inputs
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.02)
        self.size, self.stride = size, stride

    def forward(self, x: Tensor) -> Tensor:
        weights = self.matrix.view(len(self.matrix), self.size, self.size, -1).permute(0, 3, 1, 2)
        return self.norm(functional.conv2d(x, weights, None, self.stride, (self.size - 1) // 2))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(WIDTHS))
        self.down = nn.ModuleList(
            [Layer(N_BANDS, WIDTHS[0], 4, 2), *(Layer(a, b, 3, 2) for a, b in steps)]
        )
        self.across = nn.ModuleList(Layer(width, width) for width in WIDTHS)
        self.context = nn.ModuleList(Layer(WIDTHS[-1], WIDTHS[-1]) for _ in range(2))
        self.narrow = nn.ModuleList(Layer(b, a, 1) for a, b in steps)
        self.up = nn.ModuleList(Layer(width, width) for width in WIDTHS[:-1])
        self.fine = nn.Conv2d(WIDTHS[0], 4 * len(FINE_ANSWERS), 1)
        self.coarse = nn.Conv2d(WIDTHS[1], len(COARSE_ANSWERS), 1)
        with torch.no_grad():
            self.fine.bias[:] = RARE
            self.coarse.bias[:-2] = 1.5 * RARE

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the fine answers (four pixels to a cell), the coarse ones, and the features."""
        skips = []
        for down, across in zip(self.down, self.across, strict=True):
            x = across(down(x).relu_()).relu_()
            skips.append(x)
        for context in self.context:
            x = x + context(x).relu_()
        levels = []
        for level in reversed(range(len(self.up))):
            below = functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.up[level](skips[level] + below).relu_()
            levels.append(x)
        return self.fine(x), self.coarse(levels[-2]), x
