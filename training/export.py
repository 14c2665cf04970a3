"""Write the trained network as an ONNX file."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ramiform.trace.segment.bands import N_BANDS, TILE
from training.network import Network


class _Shipped(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, bands: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, coarse, features = self.network(bands)
        return functional.pixel_shuffle(fine, 2), coarse, features


def export(weights: dict[str, Tensor], path: Path) -> None:
    network = Network()
    network.load_state_dict(weights)
    outputs = ["fine", "coarse", "features"]
    torch.onnx.export(
        _Shipped(network).eval(),
        (torch.zeros(1, N_BANDS, 2 * TILE, 2 * TILE),),
        path,
        input_names=["bands"],
        output_names=outputs,
        dynamic_axes={
            name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in ["bands", *outputs]
        },
        opset_version=17,
        dynamo=False,
    )
