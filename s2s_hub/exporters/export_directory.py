"""Writes the files of an export."""

from pathlib import Path

from s2s_hub.errors import UserError, summarize_error
from s2s_hub.persistence.layout import CONFIG_NAME, EXPORT_PRECISION_KEY
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.utils.filesystem import read_json, write_json


def write_export(loaded: LoadedModel, directory: Path, int8: bool) -> None:
    """Write the configs, the processor and the graph, with no Python source files.

    Raise `UserError` if the model has no export, and `OSError` if a file cannot be written.
    """
    try:
        loaded.model.config.save_pretrained(directory)
        if loaded.model.can_generate():
            loaded.model.generation_config.save_pretrained(directory)
        if loaded.processor is not None:
            loaded.processor.save_pretrained(directory)
    except Exception as error:  # tokenizers raises a plain `Exception` on a full disk.
        raise OSError(summarize_error(error)) from error
    for source_file in list(directory.glob("*.py")):
        source_file.unlink()
    config = {key: value for key, value in read_json(directory / CONFIG_NAME).items() if key != "auto_map"}
    write_json(directory / CONFIG_NAME, config | {EXPORT_PRECISION_KEY: "int8" if int8 else "fp32"})
    try:
        loaded.task.export(loaded.model.float(), loaded.processor, directory, int8)
    except RuntimeError as error:  # The base class of torch's errors for an operation that it cannot trace.
        raise UserError(f"A {type(loaded.model).__name__} cannot be exported: {summarize_error(error)}.") from error
