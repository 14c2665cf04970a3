"""Train the network: ``python -m training FOLDER``. Run it again to resume."""

import argparse
import time
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.examples import crop, make_example
from training.export import export
from training.loss import losses
from training.network import Network

STEPS, EARLY_STEPS = 22_000, 9_000
RATE, WARM_UP, COOL_DOWN = 4e-3, 150, 0.45  # the rate falls to 0 over this last share of the steps
BATCH, SIDE = 6, 256
POOL, SCENES_PER_STEP = 300, 0.7  # crops come from the newest scenes, each of which gives about 9
SAVE_EVERY = 500


def train(folder: Path, steps: int, seed: int) -> None:
    torch.manual_seed(seed)
    network = Network().to(memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.995), use_buffers=True)
    matrices = [p for p in network.parameters() if p.ndim == 2]
    others = [p for p in network.parameters() if p.ndim != 2]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    ]
    parts, done, checkpoint = [network, average, *optimisers], 0, folder / "checkpoint.pt"
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    example = lru_cache(2 * POOL)(partial(make_example, seed))
    recent = []
    for step in range(done + 1, steps + 1):
        rng = np.random.default_rng([seed, step, 1])
        numbers = int(step * SCENES_PER_STEP) + rng.integers(0, POOL, BATCH)
        crops = [crop(example(number), SIDE, rng) for number in numbers.tolist()]
        bands = torch.stack([c.bands for c in crops]).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            fine, coarse, _ = network(bands)
        truths = torch.stack([c.fine for c in crops]), torch.stack([c.coarse for c in crops])
        loss = losses(fine, coarse, *truths, later=step > EARLY_STEPS)
        loss.sum().backward()
        rate = RATE * min(step / WARM_UP, 1, (steps + 1 - step) / (COOL_DOWN * steps))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        average.update_parameters(network)
        recent.append(loss.detach().numpy())
        if step % SAVE_EVERY == 0 or step == steps:
            draft = checkpoint.with_suffix(".draft")
            torch.save((step, [part.state_dict() for part in parts]), draft)
            draft.replace(checkpoint)
            export(average.module.state_dict(), folder / "tubes.onnx")
            print(
                step, f"{time.process_time():.0f} s", np.mean(recent, axis=0).round(4), flush=True
            )
            recent.clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the checkpoint and tubes.onnx")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_flush_denormal(True)
    train(options.folder, options.steps, options.seed)
