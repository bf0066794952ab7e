"""Writes pictures into the given folder, each with what torchvision makes of it on Pillow for each set of options."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from torchvision.transforms import CenterCrop, InterpolationMode, Resize

STEPS = {
    "bicubic": [Resize(256, InterpolationMode.BICUBIC), CenterCrop(224)],
    "bilinear": [Resize(256), CenterCrop(224)],
    "whole": [Resize(224, InterpolationMode.BICUBIC), CenterCrop(224)],
    "stretched": [Resize((224, 224), InterpolationMode.BICUBIC)],
    "padded": [Resize(201), CenterCrop(224)],
}

random = np.random.default_rng(1)
for width, height, cell in [(640, 480, 1), (375, 500, 7), (1001, 333, 3), (97, 61, 1), (256, 259, 2), (512, 512, 5)]:
    # Squares of pure colours make the cubic overshoot most.
    cells = 255 * random.integers(0, 2, (height // cell + 1, width // cell + 1, 3), np.uint8)
    picture = Image.fromarray(cells.repeat(cell, 0).repeat(cell, 1)[:height, :width])
    stem = Path(sys.argv[1]) / f"{width}x{height}"
    picture.save(f"{stem}.png", compress_level=1)
    for name, steps in STEPS.items():
        result = picture
        for step in steps:
            result = step(result)
        np.save(f"{stem}.png.{name}.npy", np.asarray(result))
