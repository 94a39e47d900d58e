"""Finds, opens and hashes image files."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from s2s_hub import UserError
from s2s_hub.toolkit import quote_text, read_image, summarize_error

MAX_PIXELS = 128_000_000
_MAX_PROBED_NAMES, _MAX_PROBED_DIRECTORIES = 20, 200
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")  # MAX_PIXELS replaces it.


@dataclass(frozen=True)
class ImageFeatures:
    """One image's CNN features, which `predict` and `align` accept instead of the image."""

    array_or_path: NDArray[Any] | str

    def load(self) -> NDArray[Any]:
        return np.load(self.array_or_path) if isinstance(self.array_or_path, str) else self.array_or_path


def open_image(image: object, size: int, fast_decode: bool = False) -> Image.Image:
    """Call `read_image`, and raise its errors as `UserError`. `fast_decode` decodes a JPEG at a reduced scale."""
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else f"The {type(image).__name__} given as an image"
    try:
        if not isinstance(image, str | os.PathLike):
            return read_image(image, size)
        if not os.path.isfile(image):
            raise FileNotFoundError
        with Image.open(image) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if fast_decode:
                opened.draft(None, (size, size))
            return read_image(opened, size)
    except FileNotFoundError:
        raise UserError(f"There is no image file {quote_text(name, 200)}. Check the path.") from None
    except Image.DecompressionBombError:
        raise UserError(f"{name} has over {MAX_PIXELS:,} pixels. Scale it down.") from None
    except UnidentifiedImageError:
        raise UserError(f"{name} is not an image in a known format. Save it as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError) as error:
        raise UserError(f"{name} cannot be read as an image: {summarize_error(error)}.") from error


def hash_file(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ImageDirectory:
    """Resolves image names regardless of their letter case and path separator."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def locate(cls, root: Path, names: Sequence[str]) -> ImageDirectory:
        """Return the directory with most of `names`: `root`, a subdirectory or, in COCO's layout, a sibling."""
        candidates = [root, *_list_subdirectories(root)]
        if root.resolve().name.lower().endswith(("annotations", "text")):
            candidates += _list_subdirectories(root.resolve().parent)
        probes = names[:: max(1, len(names) // _MAX_PROBED_NAMES)]
        return max(map(cls, candidates), key=lambda directory: sum(bool(directory.find_image(name)) for name in probes))

    def find_image(self, name: str) -> str | None:
        for relative_path in (name, PureWindowsPath(name).as_posix()):
            if os.path.isfile(path := os.path.join(self.path, relative_path)):
                return path
        matches = self._paths_by_folded_name.get(name.casefold(), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _paths_by_folded_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for name in next(os.walk(self.path), ("", [], []))[2]:
            paths.setdefault(name.casefold(), []).append(os.path.join(self.path, name))
        return paths


def _list_subdirectories(path: Path) -> list[Path]:
    return [path / name for name in sorted(next(os.walk(path), ("", [], []))[1])[:_MAX_PROBED_DIRECTORIES]]
