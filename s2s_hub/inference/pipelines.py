"""A trained model as a function."""

import heapq
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from s2s_hub.data.columns import ColumnNames
from s2s_hub.errors import UserError
from s2s_hub.inference.lookup_files import Lookup, load_lookup_table
from s2s_hub.inference.modalities import get_modality
from s2s_hub.inference.options import check_ranges, resolve_options
from s2s_hub.inference.postprocessing import add_warnings, apply_min_confidence, log_warnings
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.lookup import LookupTable
from s2s_hub.tasks.types import Kind, Prediction, Processor
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from transformers import PreTrainedModel

    from s2s_hub.backends import pytorch
else:
    pytorch = lazy_import("s2s_hub.backends.pytorch")

_PIPELINE_OPTIONS = frozenset({"candidates", "fallback", "lookup", "min_confidence"})


class Pipeline:
    """Runs a model on PyTorch.

    Options are those of `predict`, `batch_size`, `seed`, the task's own, and those of `generate()`, whose defaults
    come from the saved generation config.
    """

    exported = False
    """Whether `model` is an export, which has no loss and no attention maps."""

    def __init__(self, task: Task, model: PreTrainedModel, processor: Processor) -> None:
        self.task, self.config, self._model, self._processor = task, model.config, model, processor
        self._cached_ranker: tuple[list[str], Callable[[Any], list[float]]] | None = None

    @property
    def model(self) -> PreTrainedModel:
        return self._model

    @property
    def processor(self) -> Processor:
        return self._processor

    @property
    def column_names(self) -> ColumnNames:
        """The header names by which the task recognizes the columns of a table."""
        return getattr(self.task, "columns", ColumnNames())

    def __repr__(self) -> str:
        return f"Pipeline(task={self.task.name!r}, model_type={self.config.model_type!r})"

    def __call__(self, inputs: Any, n_best: int | None = None, **options: Any) -> Any:
        """Return one output for one input, or a list in input order. With `n_best`, each output is a list."""
        n_best = options.pop("num_return_sequences", n_best)
        outputs = [
            predictions[0].output if n_best is None else [prediction.output for prediction in predictions]
            for predictions in self.predict(inputs, 1 if n_best is None else n_best, **options)
        ]
        return outputs[0] if self.task.is_one_input(inputs) else outputs

    def predict(
        self,
        inputs: Any,
        n_best: int = 1,
        candidates: Iterable[str] | None = None,
        *,
        lookup: Lookup | None = None,
        min_confidence: float | None = None,
        fallback: str | None = None,
        **options: Any,
    ) -> list[list[Prediction]]:
        """Return up to `n_best` predictions for each input, and log their warnings.

        With `candidates`, the output is selected from those texts instead of being generated. An input that is in
        `lookup` gets that entry. A prediction below `min_confidence` is replaced by `fallback`, by default "".
        """
        batch = [inputs] if self.task.is_one_input(inputs) else list(inputs)
        check_ranges({"n_best": n_best, "min_confidence": min_confidence})
        if fallback is not None and min_confidence is None:
            raise UserError("fallback is used only together with min_confidence.")
        options = resolve_options(self.task, options)
        known: dict[int, list[Prediction]] = {}
        if lookup is not None:
            table = self._load_lookup_table(lookup)
            known = self._look_up(batch, table, n_best)
            if self.task.accepts_lookup and candidates is None:
                options["lookup"] = table
        unknown = [value for index, value in enumerate(batch) if index not in known]
        predicted = iter(
            self._run(unknown, n_best, options)
            if candidates is None
            else self._rank_candidates(unknown, candidates, n_best, options)
        )
        results = [known.get(index) or list(map(add_warnings, next(predicted))) for index in range(len(batch))]
        if min_confidence is not None:
            results = [apply_min_confidence(predictions, min_confidence, fallback or "") for predictions in results]
        log_warnings(batch, [predictions[0] for predictions in results])
        return results

    def predict_lines(self, lines: Sequence[Any], n_best: int = 1, **options: Any) -> list[list[Prediction]]:
        """`predict` for the lines of a file. A blank line gives a blank output, even if the model needs no input."""
        inputs = {index: line for index, line in enumerate(lines) if not _is_blank(line)}
        predictions = dict(zip(inputs, self.predict(list(inputs.values()), n_best, **options), strict=True))
        return [predictions.get(index, [Prediction("")]) for index in range(len(lines))]

    def stream(self, model_input: Any, /, **options: Any) -> Iterator[Any]:
        """Yield partial outputs for one input. Each replaces the previous one, and the last is final."""
        return (prediction.output for prediction in self.stream_predictions(model_input, **options))

    def stream_predictions(self, model_input: Any, /, **options: Any) -> Iterator[Prediction]:
        """`stream`, as `Prediction` objects. The last has the confidence and the warnings."""
        names = {name for name, value in options.items() if value is not None}
        if names & _PIPELINE_OPTIONS or ("seed" in names and not self.task.accepts_seed) or self.exported:
            yield self.predict([model_input], **options)[0][0]
            return
        options = resolve_options(self.task, {name: options[name] for name in options.keys() - _PIPELINE_OPTIONS})
        prediction = Prediction("")
        for step in self.task.stream(*self._get_torch_model("streaming"), model_input, **options):
            prediction = add_warnings(step) if isinstance(step, Prediction) else Prediction(step)
            yield prediction
        log_warnings([model_input], [prediction])

    def score(self, sources: Any, targets: Any) -> Any:
        """Return the natural log-probability of each target given its source; a float for a single pair.

        A single source may have many targets.
        """
        is_one_source, is_one_target = self.task.is_one_input(sources), isinstance(targets, str)
        targets = [targets] if is_one_target else list(targets)
        sources = [sources] * len(targets) if is_one_source else list(sources)
        if len(sources) != len(targets):
            raise UserError(f"Scoring takes pairs, and there are {len(sources)} sources for {len(targets)} targets.")
        scores = self.task.score(*self._get_torch_model("scoring"), sources, targets)
        return scores[0] if is_one_source and is_one_target else scores

    def _run(self, inputs: list[Any], n_best: int, options: dict[str, Any]) -> list[list[Prediction]]:
        model, processor = self._get_torch_model("these options")
        seed = None if self.task.accepts_seed else options.pop("seed", None)
        with nullcontext() if seed is None else pytorch.SeededSampling(seed):
            return self.task.predict(model, processor, inputs, n_best, **options)

    def _get_torch_model(self, feature: str) -> tuple[PreTrainedModel, Processor]:
        """Return the PyTorch model and its processor. `feature` names what needs them, for the error message."""
        return self._model, self._processor

    def _load_lookup_table(self, lookup: Lookup) -> LookupTable:
        if not get_modality(self.task).supports_lookup:
            raise UserError(f"A {self.task.name} model does not take the option lookup, since its input is not text.")
        return load_lookup_table(lookup, self.column_names, getattr(self.config, "column_names", None) or ())

    def _look_up(self, inputs: list[Any], table: LookupTable, n_best: int) -> dict[int, list[Prediction]]:
        """Return the table's entries by input index. Case matters only where it can carry over to the output."""
        ignore_case = (self.task.input_kind, self.task.output_kind) != (Kind.TEXT, Kind.TEXT)
        keys = map(get_modality(self.task).get_lookup_key, inputs)
        return {
            index: predictions
            for index, key in enumerate(keys)
            if key and (predictions := table.get_predictions(key, n_best, ignore_case))
        }

    def _rank_candidates(
        self, inputs: list[Any], candidates: Iterable[str], n_best: int, options: dict[str, Any]
    ) -> list[list[Prediction]]:
        if unused := sorted(name for name, value in options.items() if value is not None and name != "batch_size"):
            raise UserError(f"The option {unused[-1]} does not apply to candidates, which are scored, not generated.")
        if isinstance(candidates, str | os.PathLike) or not (unique := list(dict.fromkeys(candidates))):
            raise UserError("`candidates` must be a list of one or more texts.")
        ranker = self._cached_ranker
        if ranker is None or ranker[0] != unique:
            ranker = self._cached_ranker = (unique, self.task.ranker(*self._get_torch_model("candidates"), unique))
        return [
            [Prediction("")] if _is_blank(value) else _select_best(unique, ranker[1](value), n_best) for value in inputs
        ]


def _select_best(candidates: Sequence[str], scores: Sequence[float], n_best: int) -> list[Prediction]:
    """The confidence is the softmax of the scores, so it assumes that one of the candidates is right."""
    max_score = max(scores)
    total = sum(math.exp(score - max_score) for score in scores)
    best = heapq.nlargest(n_best, zip(candidates, scores, strict=True), key=lambda pair: pair[1])
    return [Prediction(text, score, confidence=math.exp(score - max_score) / total) for text, score in best]


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()
