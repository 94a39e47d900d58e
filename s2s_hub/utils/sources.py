"""Locates the source files of installed packages, without importing them."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path


def iter_source_files(package: str, suffixes: tuple[str, ...]) -> Iterator[tuple[Path, Path]]:
    """Yield each file of a top-level package or module, in sorted order, with its path relative to site-packages."""
    spec = find_spec(package)
    if spec is None or spec.origin is None or not spec.has_location:
        return
    root = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        if path.suffix in suffixes:
            yield path, path.relative_to(root.parent)
