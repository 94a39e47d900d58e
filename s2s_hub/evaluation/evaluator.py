"""Scores one pipeline on a corpus that has been read."""

import inspect
import math
import statistics
from annotationlib import Format
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import numpy as np

from s2s_hub.errors import UserError
from s2s_hub.evaluation.metrics import Metric, is_exact_match, select_reference
from s2s_hub.evaluation.references import Examples
from s2s_hub.evaluation.results import ScoredExample, Scores
from s2s_hub.evaluation.scoring import compute_total_loss
from s2s_hub.evaluation.uncertainty import compute_calibration_error, compute_example_statistics, resample_scores
from s2s_hub.inference.pipelines import Pipeline
from s2s_hub.tasks.types import Corpus, Kind, Prediction, Split
from s2s_hub.utils.limits import MAX_SEQUENCE_TOKENS
from s2s_hub.utils.logging import track_progress

_CHUNK_ROWS = 500


def score_predictions(
    pipe: Pipeline, corpus: Corpus, examples: Examples, metrics: Mapping[str, Any], options: Mapping[str, Any]
) -> Scores:
    """Predict each of `examples` with the pipeline's `options`, and compute `metrics` and the loss."""
    sources = corpus.rows["source"][:]
    split = None if pipe.exported else _encode_corpus(pipe, corpus, sources)
    inputs = [(split.inputs if split else sources)[index] for index in examples.row_indices]
    chunks = track_progress(batched(inputs, _CHUNK_ROWS, strict=False), "Predicting", len(inputs))
    predictions = [n_best_list[0] for chunk in chunks for n_best_list in pipe.predict(list(chunk), **options)]
    outputs = [prediction.output for prediction in predictions]
    references = examples.references
    if "references" not in corpus.rows.column_names:  # Other libraries' metrics take the form that the task read.
        references = list(map(select_reference, outputs, references, strict=True))

    scores: dict[str, float] = {}
    resampled_scores, verdicts = {}, None
    for name, metric in metrics.items():
        if not isinstance(metric, Metric):
            scores |= metric.compute(predictions=outputs, references=references)
            continue
        scores[metric.key] = metric.measure(outputs, metric.select_references(outputs, examples.references))
        example_statistics = compute_example_statistics(metric, outputs, examples.references, scores[metric.key])
        if example_statistics is None:
            continue
        resampled_scores[metric.key] = resample_scores(metric, example_statistics)
        is_binary = example_statistics.shape[1] == 1 and np.isin(example_statistics, (0, 100)).all()
        defines_correctness = name == pipe.task.metrics[0] or pipe.task.output_kind == Kind.LABEL
        if defines_correctness and is_binary and metric.greater_is_better:  # It has the task's notion of equality.
            verdicts = (example_statistics[:, 0] == 100).tolist()

    if split is not None:
        scores |= _compute_loss(pipe, split)
    is_calibrated = verdicts is not None  # Elsewhere a confidence is not the probability of an exact match.
    verdicts = verdicts or list(map(is_exact_match, outputs, examples.references, strict=True))
    scores |= _score_confidence(predictions, verdicts, is_calibrated, options.get("min_confidence") is not None)
    scores |= pipe.task.breakdown(outputs, references)
    has_row_numbers = "row_number" in corpus.rows.column_names
    row_numbers = corpus.rows["row_number"][:] if has_row_numbers else range(1, len(sources) + 1)
    scored_examples = [
        ScoredExample(row_numbers[index], sources[index], examples.references[position], prediction, verdicts[position])
        for position, (index, prediction) in enumerate(zip(examples.row_indices, predictions, strict=True))
    ]
    return Scores(scores, resampled_scores, scored_examples)


def measure_corpus(pipe: Pipeline, corpus: Corpus, **options: Any) -> Scores:
    """Return the scores of a task that has no `metrics`, from its `measure` hook."""
    parameters = inspect.signature(pipe.task.measure, annotation_format=Format.STRING).parameters
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
    supported = (pipe.task.predict_options or ()) if takes_any else list(parameters)[3:]
    if unsupported := [name for name in options if name not in supported]:
        raise UserError(f"The evaluation of a {pipe.task.name} model has no option {unsupported[0]}.")
    return Scores(pipe.task.measure(pipe.model, pipe.processor, corpus, **options))


def _encode_corpus(pipe: Pipeline, corpus: Corpus, sources: Sequence[Any]) -> Split:
    encoded = pipe.task.encode(corpus, pipe.processor)
    if pipe.task.output_kind == Kind.TEXT:
        longest_index = int(encoded.with_format("numpy")["length"][:].argmax())
        if encoded[longest_index]["length"] > MAX_SEQUENCE_TOKENS:
            location = f"{corpus.name}, {corpus.unit} {corpus.get_row_number(longest_index)}"
            raise UserError(f"{location}, has over {MAX_SEQUENCE_TOKENS:,} tokens. Break it into shorter examples.")
    return pipe.task.prepare_split(Split(corpus, encoded, sources), pipe.model, pipe.processor)


def _compute_loss(pipe: Pipeline, split: Split) -> dict[str, float]:
    total_loss, total_weight = compute_total_loss(pipe.task, pipe.model, pipe.processor, split.encoded)
    if not total_weight:  # For example, the model has none of the test set's labels.
        return {}
    loss = total_loss / total_weight
    return {"loss": loss} | ({"perplexity": math.exp(min(loss, 700))} if pipe.task.output_kind == Kind.TEXT else {})


def _score_confidence(
    predictions: Sequence[Prediction], verdicts: Sequence[bool], is_calibrated: bool, may_abstain: bool
) -> dict[str, float]:
    """`verdicts` says whether each prediction is correct."""
    answered = [index for index, prediction in enumerate(predictions) if not prediction.abstained]
    scores = {"answered": 100 * len(answered) / len(predictions)} if may_abstain else {}
    if not answered:
        return scores
    is_correct = [verdicts[index] for index in answered]
    if may_abstain:
        scores["accuracy_when_answered"] = 100 * statistics.fmean(is_correct)
    confidences = [confidence for index in answered if (confidence := predictions[index].confidence) is not None]
    if is_calibrated and len(confidences) == len(answered):
        scores["calibration_error"] = compute_calibration_error(confidences, is_correct)
    return scores
