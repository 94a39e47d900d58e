"""Resolves, loads and saves model directories."""

import os
import threading
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.persistence.layout import CONFIG_NAME, EXPORT_DIRECTORY, EXPORT_PRECISION_KEY
from s2s_hub.tasks import registry
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import Processor, StrPath
from s2s_hub.utils.filesystem import read_json
from s2s_hub.utils.lazy_imports import is_torch_installed, lazy_import

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from s2s_hub.backends.base import Backend
    from s2s_hub.persistence import hub
else:
    hub = lazy_import("s2s_hub.persistence.hub")

_DATA_PATTERNS = ("*.json", "*.safetensors", "*.jinja", "*.txt", "*.model")  # No code, and no pickle.
_LOAD_LOCK = threading.RLock()
"""`from_pretrained` patches and restores class attributes. Overlapping calls would leave weight tying disabled."""


class LoadedModel[ModelT = PreTrainedModel](NamedTuple):
    task: Task
    model: ModelT
    processor: Processor
    directory: Path


def resolve_model_directory(name: StrPath, revision: str | None = None) -> Path:
    """Return the local directory of `name`: a path, `owner/name` or `owner/name@revision`.

    The config is validated before any weights are downloaded.
    """
    if Path(name).exists():
        if revision is not None:
            raise UserError(f"{name} is a local directory, and only a Hub id has a revision.")
        read_config(Path(name, CONFIG_NAME), name)
        return Path(name)
    repo_id, _, suffix_revision = os.fspath(name).partition("@")
    if not isinstance(name, str) or repo_id.count("/") != 1 or _contains_models(Path(repo_id).parent):
        raise UserError(f"There is no model directory {name}. Check the path, or give a Hub id such as owner/name.")
    snapshot = hub.download_snapshot(repo_id, revision or suffix_revision or None, [CONFIG_NAME])
    config = read_config(snapshot / CONFIG_NAME, name)
    _load_task(config)
    if EXPORT_PRECISION_KEY in config:
        return hub.download_snapshot(repo_id, snapshot.name, (*_DATA_PATTERNS, "*.onnx"))
    if is_torch_installed():
        return hub.download_snapshot(repo_id, snapshot.name, _DATA_PATTERNS, [f"{EXPORT_DIRECTORY}/*"])
    export_directory = hub.download_snapshot(repo_id, snapshot.name, [f"{EXPORT_DIRECTORY}/*"]) / EXPORT_DIRECTORY
    return export_directory if export_directory.is_dir() else snapshot


def load_model(name: StrPath, revision: str | None = None) -> LoadedModel:
    """Load a trained model in evaluation mode, with its task and processor."""
    directory = resolve_model_directory(name, revision)
    config = read_config(directory / CONFIG_NAME, name)
    if EXPORT_PRECISION_KEY in config:
        raise UserError(f"{name} is an export, which can only predict. Use the model that it was exported from.")
    if not is_torch_installed():
        raise UserError(f"{name} is not an export, and only exports run without PyTorch. Use `s2s-hub export` on it.")
    task = _load_task(config)
    registry.find_plugin("model", config["model_type"], config.get("task_distribution")).load()
    with _LOAD_LOCK, wrap_errors(f"{name} cannot be loaded"):
        model, processor = task.load(directory)
    _check_vocabulary_checksum(config, processor, name)
    # transformers tolerates the loss of these files, and falls back to defaults that give other outputs.
    is_required = {
        "generation_config.json": model.can_generate(),
        "tokenizer_config.json": (directory / "tokenizer.json").exists(),
    }
    for file_name, required in is_required.items():
        if required and read_json(directory / file_name) is None:
            raise UserError(f"{name} lacks {file_name}. Restore the model's own files.")
    return LoadedModel(task, model.eval(), processor, directory)


def load_exported_model(directory: Path) -> LoadedModel[Backend]:
    """Load an export, without importing torch."""
    config = read_config(directory / CONFIG_NAME, directory)
    task = _load_task(config)
    with wrap_errors(f"{directory} cannot be loaded"):
        backend, processor = task.load_exported(directory)
    _check_vocabulary_checksum(config, processor, directory)
    return LoadedModel(task, backend, processor, directory)


def save_model(model: PreTrainedModel, processor: Processor, directory: StrPath, **options: Any) -> None:
    """`options` are those of the model's `save_pretrained`."""
    model.save_pretrained(directory, **options)
    if processor is not None:
        processor.save_pretrained(directory)


def read_config(path: Path, name: StrPath) -> dict[str, Any]:
    """Read and validate config.json. `name` identifies the model in error messages."""
    if not path.is_file():
        raise UserError(
            f"{name} is not a model: it has no config.json. Give the --output directory of `s2s-hub train`."
        )
    config = read_json(path)
    if not isinstance(config, dict) or not all(isinstance(config.get(key), str) for key in ("task", "model_type")):
        raise UserError(f"{name} was not trained by s2s-hub: its config.json names no task.")
    return config


def compute_vocabulary_checksum(processor: Processor) -> int:
    """Return the CRC-32 of the processor's tokens, excluding tokens added after training.

    The model format defines it over the processor, its `source` and its `tokenizer`, where each is a tokenizer.
    """
    candidates = (processor, getattr(processor, "source", None), getattr(processor, "tokenizer", None))
    vocabularies = (
        tokenizer.backend_tokenizer.get_vocab(False)
        for tokenizer in candidates
        if tokenizer is not None and hasattr(tokenizer, "backend_tokenizer")
    )
    tokens = (token for vocabulary in vocabularies for token in sorted(vocabulary, key=vocabulary.get))
    return zlib.crc32("\0".join(tokens).encode())


def check_tokenizer_matches(expected: object, actual: object, name: StrPath) -> None:
    """Compare a property that the config records, such as the vocabulary size, with that of the loaded tokenizer."""
    if expected != actual:
        raise UserError(f"The tokenizer in {name} belongs to another model. Restore the model's own files.")


def _check_vocabulary_checksum(config: dict[str, Any], processor: Processor, name: StrPath) -> None:
    if (checksum := config.get("vocabulary_checksum")) is not None:
        check_tokenizer_matches(checksum, compute_vocabulary_checksum(processor), name)


def _load_task(config: dict[str, Any]) -> Task:
    return registry.load_task(config["task"], config.get("task_distribution"))


def _contains_models(path: Path) -> bool:
    """Distinguish a mistyped `runs/name`, which must stay local, from a Hub id whose owner is also a directory name."""
    return str(path) in (".", "..", path.anchor) or any(path.glob(f"*/{CONFIG_NAME}"))
