"""`read_image` for the inference path. Importing it through `s2s_hub.models` would load transformers."""

import runpy
from collections.abc import Callable
from pathlib import Path

from PIL import Image

_SOURCE_FILE = Path(__file__).parents[1] / "models" / "image_utils.py"

read_image: Callable[..., Image.Image] = runpy.run_path(str(_SOURCE_FILE))["read_image"]
