"""`export()`: converts a trained model to a directory that ONNX Runtime runs."""

from pathlib import Path

from s2s_hub.backends.onnx_runtime import GRAPH_NAME, import_onnxruntime
from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.exporters.export_directory import write_export
from s2s_hub.exporters.web import write_web_files
from s2s_hub.exporters.web_modules import find_task_module
from s2s_hub.persistence.loading import load_model
from s2s_hub.persistence.output_directory import commit_staged_files, lock_output_directory
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.logging import logger

_LARGE_DOWNLOAD_BYTES = 5_000_000


def export(
    model: StrPath,
    output: StrPath,
    *,
    int8: bool = False,
    web: bool = False,
    web_assets: StrPath | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `model` as ONNX into the directory `output`, which `pipeline` loads without torch.

    With `web`, the directory is also a static site that runs the model in the browser. It loads its libraries from a
    CDN, or has copies of them from the `node_modules` directory `web_assets`.
    """
    if web_assets is not None and not web:
        raise UserError("--web-assets goes with --web.")
    import_onnxruntime()
    output_directory = Path(output)
    with lock_output_directory(output_directory, overwrite, source=model) as staging_directory:
        if any(output_directory.glob("*.safetensors")):
            raise UserError(
                f"{output} holds a trained model, which an export must not replace. Choose another --output."
            )
        loaded = load_model(model)
        if web:
            find_task_module(loaded.task)  # Refuse before tracing.
        with wrap_errors(f"The export cannot be written to {output}", OSError):
            write_export(loaded, staging_directory, int8)
            if web:
                write_web_files(loaded, staging_directory, int8, output_directory.resolve().name, web_assets)
            commit_staged_files(staging_directory, output_directory)
    if web and not int8 and (size := (output_directory / GRAPH_NAME).stat().st_size) > _LARGE_DOWNLOAD_BYTES:
        logger.info(
            "Each visitor downloads %.1f MB of weights. --int8 makes them about a quarter as large.", size / 1e6
        )
    return output_directory
