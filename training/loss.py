"""How far the network's answers are from the truth."""

import torch
from torch import Tensor
from torch.nn import functional

# Of root, disc, soma, instrument and text. The rarer the thing, the more each cell counts.
EARLY_WEIGHTS = torch.tensor([12.0, 2.0, 2.0, 1.5, 0.7]), 0.25
# Once tubes are learned, what needs a wider view counts for more. The last weight is direction's.
LATER_WEIGHTS = torch.tensor([25.0, 3.0, 3.0, 9.0, 1.5]), 0.6


def losses(
    fine: Tensor, coarse: Tensor, true_fine: Tensor, true_coarse: Tensor, *, later: bool
) -> Tensor:
    """Return the losses of: pixels, overlap, places and direction."""
    place_weights, direction_weight = LATER_WEIGHTS if later else EARLY_WEIGHTS
    fine, coarse = fine.float(), coarse.float()
    true_fine = (
        functional.pixel_unshuffle(true_fine, 2)
        .contiguous(memory_format=torch.channels_last)
        .float()
    )
    pixels = 3 * functional.binary_cross_entropy_with_logits(fine, true_fine)

    # Overlap is judged picture by picture, so that a sparse tree counts as much as a dense one.
    belief = fine.sigmoid()
    both, either = (
        part.sum((2, 3)).unflatten(1, (2, 4)).sum(2)
        for part in (belief * true_fine, belief * belief + true_fine * true_fine)
    )
    overlap = (1 - (2 * both + 100) / (either + 100)).mean()

    places = functional.binary_cross_entropy_with_logits(
        coarse[:, :5], true_coarse[:, :5], reduction="none"
    )
    places = places.mean((0, 2, 3)) @ place_weights

    weight = true_coarse[:, -1]
    error = (coarse[:, 5:] - true_coarse[:, 5:7]).square().sum(1)
    direction = ((weight * error).sum((1, 2)) / (weight.sum((1, 2)) + 20)).mean()
    return torch.stack([pixels, overlap, places, direction_weight * direction])
