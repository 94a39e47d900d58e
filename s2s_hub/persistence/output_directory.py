"""Output directories: checked before any work, locked during it, and replaced only after all files are written."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from s2s_hub.errors import UserError
from s2s_hub.persistence.layout import CHECKPOINT_DIRECTORY, CONFIG_NAME, LOCAL_DIRECTORY
from s2s_hub.persistence.manifest import MANIFEST_NAME, find_written_files, format_manifest
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.filesystem import sync_file
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    import filelock
else:
    filelock = lazy_import("filelock")

TENSORBOARD_DIRECTORY = f"{LOCAL_DIRECTORY}/tensorboard"
_LOCK_NAME = ".s2s-hub.lock"
_DISK_FULL_MESSAGES = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))


def get_staging_directory(directory: Path) -> Path:
    return directory / ".s2s-hub.draft"


@contextmanager
def lock_output_directory(
    directory: Path, overwrite: bool, resume: bool = False, source: StrPath | None = None
) -> Iterator[Path]:
    """Lock `directory` against other commands, and yield an empty staging directory for `commit_staged_files`.

    `source` is an input model, which must not be the output.
    """
    if directory.exists() and not directory.is_dir():
        raise UserError(f"{directory} is a file. Give --output a directory.")
    if source is not None and directory.resolve() == Path(source).resolve():
        raise UserError(f"{directory} is the model itself. Choose another --output.")
    created_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    staging_directory = get_staging_directory(directory)
    lock = filelock.FileLock(directory / _LOCK_NAME, blocking=False)  # The OS releases it if the process dies.
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
        lock.acquire()
    except filelock.Timeout:
        raise UserError(f"Another run is writing to {directory}. Wait for it, or choose another --output.") from None
    except OSError as error:
        raise UserError(f"{directory} cannot be written ({error.strerror}). Choose another --output.") from error
    try:
        shutil.rmtree(staging_directory, ignore_errors=True)
        if not overwrite:
            _check_directory_empty(directory, resume)
        staging_directory.mkdir()
        yield staging_directory
    except UserError:
        raise
    except Exception as error:  # safetensors and tokenizers raise their own types, with the system's message.
        if cause := next((message for message in _DISK_FULL_MESSAGES if message in str(error)), None):
            raise UserError(f"{directory} cannot be written ({cause}). Free some disk space.") from error
        raise
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        with suppress(OSError):
            (directory / _LOCK_NAME).unlink()
        lock.release()
        with suppress(OSError):
            for path in created_directories:
                path.rmdir()


def find_foreign_files(directory: Path, names: Iterable[str]) -> list[str]:
    """Return those of the relative paths `names` that exist in `directory` and that s2s-hub did not write."""
    return sorted(name for name in set(names) - _read_written_files(directory) if os.path.lexists(directory / name))


def check_staged_files(staging_directory: Path, directory: Path) -> None:
    """Raise `UserError` if committing would replace a file that s2s-hub did not write."""
    _check_replaceable(directory, _list_staged_files(staging_directory))


def commit_staged_files(staging_directory: Path, directory: Path) -> None:
    """Move the staged files into `directory`, and remove the other files of the previous commit.

    config.json is removed first and moved in last, so a mixture of two models never loads.
    """
    names, previous_names = _list_staged_files(staging_directory), _read_written_files(directory)
    _check_replaceable(directory, names)
    for name in names:
        sync_file(staging_directory / name)
    # Both sets are listed until the end, so that the next commit can clean up after a crash in this one.
    _write_manifest(staging_directory, directory, previous_names | names)
    for name in sorted(previous_names - (names - {CONFIG_NAME}), key=CONFIG_NAME.__ne__):
        _remove_file(directory, name)
    for name in sorted(names, key=CONFIG_NAME.__eq__):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staging_directory / name).chmod(staging_directory.stat().st_mode & 0o666)  # safetensors ignores the umask.
        os.replace(staging_directory / name, directory / name)
    _write_manifest(staging_directory, directory, names)


def _check_directory_empty(directory: Path, resume: bool) -> None:
    has_checkpoint, has_model = (directory / CHECKPOINT_DIRECTORY).is_dir(), bool(_read_written_files(directory))
    if resume and (has_checkpoint or has_model):
        return
    if has_checkpoint:
        raise UserError(f"{directory} holds an interrupted run. Pass --resume to continue, or --overwrite to restart.")
    # A run that was killed before its first checkpoint leaves only its TensorBoard logs.
    files = (path for path in directory.rglob("*") if not (resume and path.match(f"{TENSORBOARD_DIRECTORY}/*")))
    if any(path.name != _LOCK_NAME and not path.is_dir(follow_symlinks=False) for path in files):
        problem = "already holds a model" if has_model else "is not empty"
        raise UserError(f"{directory} {problem}. Choose another --output, or pass --overwrite.")


def _check_replaceable(directory: Path, names: Iterable[str]) -> None:
    if foreign_names := find_foreign_files(directory, names):
        raise UserError(
            f"{directory} has {', '.join(foreign_names[:5])}, which s2s-hub did not write and would have to replace. "
            "Move it elsewhere, or choose another --output."
        )


def _list_staged_files(staging_directory: Path) -> set[str]:
    paths = filter(Path.is_file, staging_directory.rglob("*"))
    return {path.relative_to(staging_directory).as_posix() for path in paths} - {MANIFEST_NAME}


def _read_written_files(directory: Path) -> set[str]:
    def read_text(name: str) -> str | None:
        return (directory / name).read_text("utf-8", "replace") if (directory / name).is_file() else None

    return find_written_files(read_text)


def _write_manifest(staging_directory: Path, directory: Path, names: Iterable[str]) -> None:
    (path := staging_directory / MANIFEST_NAME).write_text(format_manifest(names), "utf-8", newline="\n")
    sync_file(path)
    os.replace(path, directory / MANIFEST_NAME)


def _remove_file(directory: Path, name: str) -> None:
    """Also remove the subdirectories that become empty. A downloaded manifest may name a path outside `directory`."""
    path, root = directory / name, directory.resolve()
    if path.is_file() and (parent := path.parent.resolve()).is_relative_to(root):
        path.unlink()
        while parent != root and not any(parent.iterdir()):
            parent.rmdir()
            parent = parent.parent
