"""The `predict` command."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any, TextIO

import s2s_hub
from s2s_hub.cli.chat import run_chat
from s2s_hub.data import annotation
from s2s_hub.data.readers.formats import read_source_lines
from s2s_hub.data.readers.lines import read_lines, require_file
from s2s_hub.errors import UserError
from s2s_hub.inference.modalities import get_modality
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.inference.records import format_json, to_record
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import DataSource, Prediction
from s2s_hub.utils.filesystem import check_output_is_not_input, write_atomically
from s2s_hub.utils.limits import MAX_INPUT_CHARACTERS
from s2s_hub.utils.logging import logger

_CHUNK_SIZE = 2048  # Large enough to sort into batches of similar length, and small enough for constant memory.
_SOURCE_OPTIONS = ("encoding", "header_row", "source_column", "target_column")
_FILE_OPTIONS = ("candidates", "glossary", "lookup")


def predict(
    model: str,
    texts: Sequence[str] = (),
    input_file: str | None = None,
    output: str = "-",
    n_best: int | None = None,
    as_json: bool = False,
    int8: bool = False,
    device: str | None = None,
    **options: Any,
) -> None:
    if texts and input_file:
        raise UserError("Give either texts or --input, not both.")
    source = DataSource(input_file or "-", **{name: options.pop(name) for name in _SOURCE_OPTIONS if name in options})
    input_paths = [path for path in (input_file, *map(options.get, _FILE_OPTIONS)) if path not in (None, "-")]
    for path in input_paths:
        require_file(path)
    reads_stdin = not texts and source.data == "-"
    if output != "-":
        model_files = [path for path in Path(model).glob("*") if path.suffix in (".json", ".onnx", ".safetensors")]
        check_output_is_not_input(
            Path(output), [*input_paths, *texts, *model_files, sys.stdin if reads_stdin else None]
        )
    if "candidates" in options:
        options["candidates"] = _read_candidates(options["candidates"], source.encoding)
    if "seed" in options:
        options["do_sample"] = True

    with _open_output(output) as destination:
        pipe = s2s_hub.pipeline(model, device, int8=int8)
        modality = get_modality(pipe.task)
        source = replace(source, trained_on=getattr(pipe.config, "column_names", None) or ())
        is_table = not texts and modality.is_table_of_inputs(source)
        if modality.is_line_based:
            _check_column_options(source, is_table)
        if is_table and not (n_best or as_json) and annotation.writes_table(source, output):
            _annotate_table(pipe, source, destination, output, options)
            return
        is_interactive = modality.is_line_based and reads_stdin and not is_table and sys.stdin.isatty()
        if is_interactive and modality.is_chat and not (output != "-" or n_best or as_json):
            run_chat(lambda messages: pipe(messages, **options), read_source_lines(source, MAX_INPUT_CHARACTERS))
            return
        if is_interactive:
            logger.info("Type one input a line, and end with Ctrl-D.")
        inputs = (
            map(modality.parse_line, annotation.read_inputs(source, pipe.column_names))
            if is_table
            else modality.read_inputs(texts, source)
        )
        chunk_size = 1 if is_interactive or options.get("batch_size") == 1 else _CHUNK_SIZE
        predict_chunk = pipe.predict if texts else pipe.predict_lines
        with _open_text(destination) as stream:
            for chunk in batched(enumerate(inputs, 1), chunk_size, strict=False):
                results = predict_chunk([value for _, value in chunk], n_best or 1, **options)
                for (number, value), predictions in zip(chunk, results, strict=True):
                    lines = _format_predictions(pipe.task, number, value, predictions, n_best, as_json)
                    stream.writelines(line + "\n" for line in lines)
                stream.flush()


def _annotate_table(
    pipe: Pipeline, source: DataSource, destination: Path | TextIO, output: str, options: dict[str, Any]
) -> None:
    modality = get_modality(pipe.task)

    def predict_cells(cells: list[str]) -> list[Prediction]:
        return [predictions[0] for predictions in pipe.predict(list(map(modality.parse, cells)), **options)]

    annotation.annotate_table(source, destination, predict_cells, pipe.column_names, None if output == "-" else output)


def _format_predictions(
    task: Task, number: int, model_input: Any, predictions: Sequence[Prediction], n_best: int | None, as_json: bool
) -> Iterable[str]:
    if as_json:
        return [format_json(to_record(model_input, predictions, include_n_best=bool(n_best)))]
    if not n_best or not get_modality(task).is_line_based:
        return [task.show(predictions[0])]
    return (
        f"{number}\t{'' if prediction.score is None else f'{prediction.score:.4f}'}\t{prediction.line}"
        for prediction in predictions
    )


def _read_candidates(path: str, encoding: str) -> list[str]:
    if not (candidates := list(filter(str.strip, read_lines(path, encoding)))):
        raise UserError(f"{path} is empty. Give --candidates a file with one answer a line.")
    return candidates


def _check_column_options(source: DataSource, is_table: bool) -> None:
    if source.target_column is not None:
        raise UserError(
            "--target-column does not apply to this model's inputs. Name their column with --source-column."
        )
    if not is_table and (source.source_column is not None or source.header_row is not None):
        raise UserError("--source-column and --header-row apply to a table. Give it with --input.")


@contextmanager
def _open_output(output: str) -> Iterator[Path | TextIO]:
    """Yield standard output, or a temporary path that replaces `output` on success."""
    if output == "-":
        yield sys.stdout
        return
    with ExitStack() as stack:
        try:
            path = stack.enter_context(write_atomically(Path(output)))
        except OSError as error:
            raise UserError(f"{output} cannot be written ({error.strerror}). Choose another --output.") from error
        yield path


def _open_text(destination: Path | TextIO) -> AbstractContextManager[TextIO]:
    return destination.open("a", encoding="utf-8") if isinstance(destination, Path) else nullcontext(destination)
