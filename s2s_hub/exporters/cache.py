"""The cache of exports that `pipeline` runs. A cache hit imports neither torch nor transformers."""

import atexit
import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from s2s_hub.backends.onnx_runtime import import_onnxruntime
from s2s_hub.errors import UserError, summarize_error, wrap_errors
from s2s_hub.exporters.export_directory import write_export
from s2s_hub.persistence.layout import CONFIG_NAME
from s2s_hub.persistence.loading import load_model, read_config
from s2s_hub.tasks import registry
from s2s_hub.utils.logging import logger
from s2s_hub.utils.sources import iter_source_files

MAX_CACHE_BYTES = 10**9
_MAX_CACHE_ENTRIES = 100
_MODEL_FILE_PATTERNS = ("*.json", "*.jinja", "*.safetensors", "*.txt", "*.model")
_REFUSAL_NAME = "refusal.txt"
"""The only file in the entry of a model that has no export. It holds the error message."""


def get_cached_export(model_directory: Path, int8: bool, is_required: bool = False) -> Path:
    """Return the directory of the model's export, and create it on a cache miss.

    Raise `UserError` if the model has no export. If the cache is read-only or full, an export that `is_required` is
    written to a temporary directory; otherwise `OSError` is raised.
    """
    import_onnxruntime()
    entry = Path(constants.HF_ASSETS_CACHE, "s2s-hub", "exports", _compute_cache_key(model_directory, int8))
    try:
        if not entry.is_dir():
            _create_entry(model_directory, entry, int8)
            _evict_entries(entry)
    except OSError as error:
        if not is_required:
            raise
        logger.warning("The export cannot be cached in %s: %s.", entry.parent, summarize_error(error))
        with wrap_errors(f"{model_directory} cannot be exported", OSError):
            entry = Path(tempfile.mkdtemp(prefix="s2s-hub-"), "export")
            atexit.register(shutil.rmtree, entry.parent, ignore_errors=True)
            _create_entry(model_directory, entry, int8)
    with suppress(OSError):
        os.utime(entry)
    if (entry / _REFUSAL_NAME).exists():
        raise UserError((entry / _REFUSAL_NAME).read_text("utf-8"))
    return entry


def _compute_cache_key(model_directory: Path, int8: bool) -> str:
    """Hash the model's files, and the source of every package that defines its task or its model class."""
    config = read_config(model_directory / CONFIG_NAME, model_directory)
    provider = config.get("task_distribution")
    modules = [base.__module__ for base in type(registry.load_task(config["task"], provider)).__mro__]
    modules.append(registry.find_plugin("model", config["model_type"], provider).entry_point.module)
    paths = sorted(path for pattern in _MODEL_FILE_PATTERNS for path in model_directory.glob(pattern))
    for package in sorted({module.partition(".")[0] for module in modules}):
        paths += [path for path, _ in iter_source_files(package, (".py",))]
    key = hashlib.sha256(bytes([int8]))
    for path in paths:
        with path.open("rb") as file:
            key.update(hashlib.file_digest(file, "sha256").digest())
    return key.hexdigest()[:32]


def _create_entry(model_directory: Path, entry: Path, int8: bool) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as temporary_directory:
        (staging_directory := Path(temporary_directory, "export")).mkdir()
        loaded = load_model(model_directory)
        try:
            write_export(loaded, staging_directory, int8)
        except UserError as error:
            (staging_directory := Path(temporary_directory, "refusal")).mkdir()
            (staging_directory / _REFUSAL_NAME).write_text(str(error), "utf-8")
        try:
            staging_directory.rename(entry)
        except OSError:
            if not entry.is_dir():  # Otherwise a concurrent process has created the same entry.
                raise


def _evict_entries(new_entry: Path) -> None:
    """Delete the least recently used entries beyond the limits. `new_entry` stays, whatever its size."""
    with suppress(FileNotFoundError):  # A concurrent process is evicting too.
        entries = sorted(new_entry.parent.iterdir(), key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
        total_bytes = 0
        for index, entry in enumerate(entries):
            total_bytes += sum(path.stat().st_size for path in entry.rglob("*"))
            if entry != new_entry and (total_bytes > MAX_CACHE_BYTES or index >= _MAX_CACHE_ENTRIES):
                with tempfile.TemporaryDirectory(dir=entry.parent) as trash:  # No reader sees a partial entry.
                    entry.rename(Path(trash, entry.name))
