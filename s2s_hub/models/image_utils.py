"""The image reader that training and prediction share."""

import io
import os
from typing import Any

import numpy as np
from PIL import Image, ImageOps


def read_image(image: Any, size: int | None = None) -> Image.Image:
    """Convert a path, a file's bytes, an array or a PIL image to RGB, with EXIF rotation and a white background.

    With `size`, resize the whole image to a square, since a crop could remove the caption's subject.
    """
    if isinstance(image, str | os.PathLike | bytes):
        with Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as opened:
            return read_image(opened, size)
    if not isinstance(image, Image.Image):
        image = Image.fromarray(np.asarray(image))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # `convert` would clip these modes at 255.
        levels = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(min=0)
        max_level = 2 ** np.ceil(np.log2(levels.max() + 1)) - 1  # Scanners store 10, 12 or 14 bits in 16.
        scale = 255 / max(max_level, 1 if image.mode == "F" else 255)
        image = Image.fromarray((levels * scale).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    return image.resize((size, size), Image.Resampling.BICUBIC) if size else image
