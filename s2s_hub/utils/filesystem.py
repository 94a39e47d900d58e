"""Atomic writes and JSON files."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from s2s_hub.errors import UserError, summarize_error


def read_json(path: Path) -> Any:
    """Return `None` if `path` does not exist. A model written by `save_pretrained`, for one, has no training.json."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError as error:
        raise UserError(f"{path} is damaged: {summarize_error(error)}.") from error


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def check_output_is_not_input(
    output: Path, inputs: Iterable[str | os.PathLike[str] | IO[Any] | None], option: str = "--output"
) -> None:
    """Raise `UserError` if `output` is the same regular file as one of `inputs`, which are paths or open files."""
    for source in filter(None, inputs) if output.is_file() else ():
        try:
            status = os.stat(source if isinstance(source, str | os.PathLike) else source.fileno())
        except OSError, ValueError:  # A text that is not a path, or a stream without a descriptor.
            continue
        if os.path.samestat(status, output.stat()):
            raise UserError(f"{option} would replace the input, {output}. Choose another file.")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` on success, keeping the file mode.

    If `path` is a pipe or a device, yield `path` itself. If it names a descriptor that is redirected to a file, as
    /dev/stdout may, write through that descriptor, so that the shell's `>>` appends.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    if (descriptor := _find_descriptor(path)) is not None:
        with tempfile.TemporaryDirectory() as directory:
            yield (temporary_path := Path(directory, "output"))
            with temporary_path.open("rb") as source, open(descriptor, "wb", closefd=False) as destination:
                shutil.copyfileobj(source, destination)
        return
    path = path.resolve()
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    temporary_path.touch(exist_ok=False)
    try:
        if path.exists():
            shutil.copymode(path, temporary_path)
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_file(path: Path) -> None:
    """Flush `path` to disk, so that a power failure after a rename cannot leave an empty file."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_json_lines(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False, default=str) + "\n" for record in records)


def _find_descriptor(path: Path) -> int | None:
    """Return N if `path` is /dev/fd/N, or a chain of symbolic links to it."""
    while path.exists():
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
