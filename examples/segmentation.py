"""Learn a foreground mask from colours, and classify every pixel. It needs Pillow.

python examples/segmentation.py [PICTURE MASK] writes segmentation.png: picture, mask and result.
"""

import sys

import numpy as np
import pandas as pd
from PIL import Image

import treecomp


def drawn_orange():
    y, x = np.mgrid[-1:1:240j, -1:1:240j]
    mask = x**2 + y**2 < 0.4
    colours = np.where(mask[..., None], [235, 140, 40], [80, 140, 90]) * (
        0.8 - (x + y)[..., None] / 6
    )
    noise = np.random.default_rng(0).normal(0, 20, colours.shape)
    return (colours + noise).clip(0, 255).astype(np.uint8), mask


if len(sys.argv) == 3:
    picture = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
    mask = np.asarray(Image.open(sys.argv[2]).convert("L")) > 127
else:
    picture, mask = drawn_orange()

pixels = pd.DataFrame(picture.reshape(-1, 3) // 32, columns=list("RGB"))  # 8 levels each
sample = pixels.assign(foreground=mask.ravel()).sample(min(2000, len(pixels)), random_state=0)
model = treecomp.learn(sample, "foreground", algorithm="id3", categorical=list("RGB"))

result = model.predict(pixels).to_numpy().reshape(mask.shape)
fallbacks = [rule.id for rule in model.tree.rules if rule.rows == 0]
unseen = model.predict_rule(pixels).isin(fallbacks).sum()
print(f"{(result == mask).mean():.1%} of all pixels are right; {unseen} had an unseen colour.")

panels = [picture, *(np.dstack([panel * 255] * 3).astype(np.uint8) for panel in (mask, result))]
Image.fromarray(np.hstack(panels)).save("segmentation.png")
