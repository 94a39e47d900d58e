"""`evaluate`: scores one or several models on a test set."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from s2s_hub.data.options import DataOptions
from s2s_hub.data.writers.new_table import get_output_extension, write_table
from s2s_hub.errors import UserError, format_suggestion, wrap_errors
from s2s_hub.evaluation.references import group_examples
from s2s_hub.evaluation.results import Comparison, Scores
from s2s_hub.inference.api import pipeline
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.tasks.types import Corpus, Data, Kind, StrPath
from s2s_hub.utils.filesystem import check_output_is_not_input, write_atomically
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.logging import logger

if TYPE_CHECKING:
    from s2s_hub.evaluation import error_analysis, evaluator, scoring
else:
    error_analysis = lazy_import("s2s_hub.evaluation.error_analysis")
    evaluator = lazy_import("s2s_hub.evaluation.evaluator")
    scoring = lazy_import("s2s_hub.evaluation.scoring")

type Model = StrPath | Pipeline
type Models = list[Model] | tuple[Model, ...] | Mapping[str, Model]


@overload
def evaluate(model: Model, test: Data | None = None, **options: Any) -> Scores: ...
@overload
def evaluate(model: Models, test: Data | None = None, **options: Any) -> Comparison: ...
def evaluate(
    model: Model | Models,
    test: Data | None = None,
    *,
    test_target: StrPath | None = None,
    dataset: StrPath | None = None,
    dataset_config: str | None = None,
    split: str | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    header_row: int | None = None,
    encoding: str = "utf-8",
    images: StrPath | None = None,
    metrics: str | Sequence[str] | None = None,
    per_row: bool = False,
    predictions: StrPath | None = None,
    device: str | None = None,
    int8: bool = False,
    **options: Any,
) -> Scores | Comparison:
    """Return the task's metrics, or `metrics`, with `loss` in nats per token and `perplexity`. An export has no loss.

    `model` is a directory, a Hub id or a pipeline. A list or a dict of them gives the scores of each, by name.
    Rows that share a source form one example with several references, unless `per_row`. `predictions` is a table
    file to write, with each error marked. `options` are passed to the pipeline.
    """
    data_options = DataOptions(
        "test",
        test,
        test_target,
        source_column,
        target_column,
        encoding,
        images,
        dataset,
        dataset_config,
        split,
        header_row=header_row,
    )
    if options.pop("n_best", 1) != 1 or options.pop("num_return_sequences", 1) != 1:
        raise UserError("evaluate scores the best output alone, so it has no option n_best.")
    if isinstance(options.get("candidates"), Iterator):  # Each chunk of inputs needs them again.
        options["candidates"] = list(options["candidates"])
    if predictions is not None:
        _check_predictions_path(Path(predictions), [test, test_target, options.get("lookup"), options.get("glossary")])
    is_comparison = isinstance(model, list | tuple | Mapping)
    pipes = _load_pipelines(model if isinstance(model, list | tuple | Mapping) else [model], device, int8)
    first = next(iter(pipes.values()))
    data_options.validate_for_task(first.task)
    metric_names = [metrics] if isinstance(metrics, str) else metrics
    if metric_names is not None and not metric_names:
        raise UserError("`metrics` is empty. Name at least one metric, or leave it out.")
    if not first.task.metrics and (predictions is not None or per_row):
        option = "--per-row" if per_row else "--predictions"
        raise UserError(f"A {first.task.name} model is not scored row by row, so it has no {option}.")
    loaded_metrics = scoring.load_metrics(first.task, metric_names) if first.task.metrics else {}

    source = data_options.open()[0]
    settings = getattr(first.config, "task_options", None) or {}
    corpus = first.task.read(replace(source, trained_on=_get_trained_columns(first), settings=settings))
    for pipe in pipes.values():
        pipe.task.check_references(pipe.model, corpus)
    if loaded_metrics:
        scores = _score_examples(pipes, corpus, loaded_metrics, per_row, options)
    else:
        scores = {
            name: _select_scores(evaluator.measure_corpus(pipe, corpus, **options), metric_names)
            for name, pipe in pipes.items()
        }
    if predictions is not None:
        _write_predictions(Path(predictions), scores, first.task.output_kind)
    return Comparison(scores) if is_comparison else next(iter(scores.values()))


def _load_pipelines(models: Models, device: str | None, int8: bool) -> dict[str, Pipeline]:
    if not models:
        raise UserError("evaluate needs at least one model.")
    if not isinstance(models, Mapping):
        names = [os.fspath(model) if isinstance(model, str | os.PathLike) else "pipeline" for model in models]
        models = {
            f"{name} ({number})" if names.count(name) > 1 else name: model
            for number, (name, model) in enumerate(zip(names, models, strict=True), 1)
        }
    pipes = {name: _load_pipeline(model, device, int8) for name, model in models.items()}
    (first_name, first), *others = pipes.items()
    for name, pipe in others:
        kinds = {(task.input_kind, task.output_kind) for task in (first.task, pipe.task)}
        if len(kinds) > 1 or (pipe.task.name != first.task.name and not (first.task.metrics and pipe.task.metrics)):
            raise UserError(
                f"{first_name} is a {first.task.name} model and {name} a {pipe.task.name} model. Evaluate each alone."
            )
        if len(set(columns := _get_trained_columns(pipe))) > 1 and columns[::-1] == _get_trained_columns(first):
            raise UserError(f"{first_name} and {name} were trained in opposite directions. Evaluate each alone.")
    return pipes


def _load_pipeline(model: Model, device: str | None, int8: bool) -> Pipeline:
    if isinstance(model, str | os.PathLike):
        return pipeline(model, device, int8=int8, auto_export=False)
    pipe = getattr(model, "inner", model)  # The adapter of `transformers.pipeline` wraps one of ours.
    if not isinstance(pipe, Pipeline):
        raise UserError(f"`model` takes a directory, a Hub id or a pipeline, not a {type(model).__name__}.")
    if device is not None or int8:
        raise UserError("A pipeline is already loaded, so `device` and `int8` cannot apply. Pass them to pipeline().")
    return pipe


def _get_trained_columns(pipe: Pipeline) -> list[str]:
    return list(getattr(pipe.config, "column_names", None) or ())


def _score_examples(
    pipes: Mapping[str, Pipeline], corpus: Corpus, metrics: Mapping[str, Any], per_row: bool, options: dict[str, Any]
) -> dict[str, Scores]:
    # Two labels for one text are a disagreement in the data, not two correct answers.
    merge_sources = next(iter(pipes.values())).task.output_kind == Kind.TEXT and not per_row
    examples = group_examples(corpus, merge_sources)
    if len(examples.row_indices) < len(corpus.rows):
        logger.info(
            "%s form %s: where a source has several targets, any of them is correct. To score each row against its "
            "own target, pass --per-row.",
            *(format_count(len(corpus.rows), "row"), format_count(len(examples.row_indices), "example")),
        )
    return {name: evaluator.score_predictions(pipe, corpus, examples, metrics, options) for name, pipe in pipes.items()}


def _select_scores(scores: Scores, names: Sequence[str] | None) -> Scores:
    if unknown := [name for name in names or () if name not in scores]:
        raise UserError(f"This model has no metric {unknown[0]!r}. {format_suggestion(unknown[0], scores)}")
    return scores if names is None else Scores({name: scores[name] for name in names})


def _check_predictions_path(path: Path, inputs: Sequence[object]) -> None:
    """Fail before the slow work if `path` cannot be written, or is one of the files in `inputs`."""
    get_output_extension(path.name)
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"--predictions takes a file in an existing directory, not {path}.")
    check_output_is_not_input(
        path, [value for value in inputs if isinstance(value, str | os.PathLike)], "--predictions"
    )


def _write_predictions(path: Path, scores: Mapping[str, Scores], output_kind: Kind) -> None:
    with wrap_errors(f"{path} cannot be written", OSError), write_atomically(path) as temporary_path:
        write_table(temporary_path, *error_analysis.tabulate_predictions(scores, output_kind), path.name)
    logger.info("Wrote the predictions to %s.", path)
