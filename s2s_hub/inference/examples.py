"""Saves and loads the example inputs of a demo."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from s2s_hub.backends.image_loading import read_image
from s2s_hub.errors import wrap_errors
from s2s_hub.tasks.types import Kind
from s2s_hub.utils.filesystem import read_json, write_json

EXAMPLES_DIRECTORY = "examples"
_INDEX_NAME = "examples.json"


def write_examples(kind: Kind, examples: Sequence[Any], directory: Path) -> None:
    """An image is re-encoded without its file name and metadata, which may reveal where it was taken."""
    directory.mkdir(exist_ok=True)
    entries = list(examples)
    if kind == Kind.IMAGE:
        entries = [f"{number}.jpg" for number, _ in enumerate(examples, 1)]
        for example, file_name in zip(examples, entries, strict=True):
            message = f"The example {example} cannot be read as an image"
            with wrap_errors(message, OSError, ValueError, Image.DecompressionBombError):
                image = read_image(example)
            image.thumbnail((1024, 1024))
            image.info.clear()
            image.save(directory / file_name, quality=95)
    write_json(directory / _INDEX_NAME, entries)


def read_examples(kind: Kind, directory: Path) -> list[Any]:
    entries = read_json(directory / _INDEX_NAME) or []
    return [str(directory / file_name) for file_name in entries] if kind == Kind.IMAGE else entries
