"""`pipeline()`: selects the backend for a model."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from s2s_hub.backends.base import Backend
from s2s_hub.backends.onnx_runtime import find_unsupported_option
from s2s_hub.errors import UserError
from s2s_hub.inference.export_pipelines import CachedExportPipeline, ExportPipeline
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.persistence.layout import CONFIG_NAME, EXPORT_PRECISION_KEY
from s2s_hub.persistence.loading import LoadedModel, load_exported_model, load_model, resolve_model_directory
from s2s_hub.tasks import registry
from s2s_hub.tasks.types import Kind, StrPath
from s2s_hub.utils import hardware
from s2s_hub.utils.filesystem import read_json
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.logging import logger

if TYPE_CHECKING:
    from s2s_hub.exporters import cache
else:
    cache = lazy_import("s2s_hub.exporters.cache")


def pipeline(
    model: StrPath,
    device: str | None = None,
    *,
    revision: str | None = None,
    int8: bool = False,
    auto_export: bool = True,
) -> Pipeline:
    """Load a model directory or a Hub id. The default `device` is CUDA if it is present, and otherwise the CPU.

    On the CPU, a text model runs on an export that is created on first use and cached. With `int8`, which implies the
    CPU, that export is quantized. With `auto_export=False`, an fp32 model always runs on PyTorch.
    """
    directory = resolve_model_directory(model, revision)
    precision = read_json(directory / CONFIG_NAME).get(EXPORT_PRECISION_KEY)
    if (int8 or precision) and str(device or "cpu") != "cpu":
        raise UserError(f"An exported or int8 model runs on the CPU, not on {device}.")
    if int8 and precision == "fp32":
        raise UserError(f"{model} was exported in full precision. Export the model again, with --int8.")
    if precision:
        return ExportPipeline(load_exported_model(directory))
    if not int8:
        export = _load_equivalent_export(directory, device) if auto_export else None
        return (
            CachedExportPipeline(export, _defer_loading(directory))
            if export
            else _load_torch_pipeline(directory, device)
        )
    if name := find_unsupported_option(read_json(directory / "generation_config.json") or {}, {}):
        logger.warning("int8 does not support the saved generation option %s, so the model runs in fp32.", name)
        return _load_torch_pipeline(directory, "cpu")
    export = load_exported_model(cache.get_cached_export(directory, int8=True, is_required=True))
    return ExportPipeline(export, _defer_loading(directory))


def _load_torch_pipeline(directory: Path, device: str | None) -> Pipeline:
    loaded = load_model(directory)
    return Pipeline(loaded.task, loaded.model.to(hardware.select_device(device)), loaded.processor)


def _load_equivalent_export(directory: Path, device: str | None) -> LoadedModel[Backend] | None:
    """Return the cached fp32 export, or `None` if the model should run on PyTorch."""
    if os.environ.get("S2S_HUB_AUTO_EXPORT") == "0" or (str(device) != "cpu" if device else _has_cuda_driver()):
        return None
    try:
        config = read_json(directory / CONFIG_NAME)
        task = registry.load_task(config["task"], config.get("task_distribution"))
        if task.input_kind not in (Kind.TEXT, Kind.CONVERSATION):  # A CNN is slow to export, and large to cache.
            return None
        return load_exported_model(cache.get_cached_export(directory, int8=False))
    except Exception as error:  # The export only saves time, and PyTorch reports any fault of the model itself.
        logger.debug("%s runs on PyTorch: %s", directory, error)
        return None


def _has_cuda_driver() -> bool:
    """Whether torch could find a GPU. Asking torch would cost its import."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _defer_loading(directory: Path) -> Callable[[], Pipeline]:
    """Return a function that loads the PyTorch model, provided that it is still the one that was exported."""
    directory = directory.resolve()

    def get_versions() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in directory.glob("*.safetensors")}

    expected_versions = get_versions()

    def load_original() -> Pipeline:
        if get_versions() != expected_versions:
            raise UserError(f"The model in {directory} changed after this pipeline was created. Create it again.")
        return _load_torch_pipeline(directory, "cpu")

    return load_original
