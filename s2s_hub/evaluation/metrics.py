"""Metrics for text, as `evaluate` metrics that work offline. All are on a scale of 0 to 100."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, ClassVar

import datasets
import evaluate
import regex
import sacrebleu

_HAN_PATTERN = r"\p{Han}"
_OTHER_UNSPACED_PATTERN = r"\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED_SCRIPT_PATTERN = f"[{_HAN_PATTERN}{_OTHER_UNSPACED_PATTERN}]"
"""Matches one character of a script that is written without spaces. Metrics count each as a word."""


class Metric(evaluate.Metric):
    """Compares predicted texts with references. A subclass defines `key` and `measure`.

    A metric that is a mean over examples gets a bootstrap interval as it is. Any other needs `compute_statistics` and
    `aggregate` for that.
    """

    key: ClassVar[str]
    greater_is_better: ClassVar[bool] = True
    several_references: ClassVar[bool] = False
    """Whether `measure` takes a list of references for each prediction. Otherwise it gets one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"keep_in_memory": True, **options})

    def measure(self, predictions: list[str], references: list[Any]) -> float:
        raise NotImplementedError

    def compute_statistics(self, predictions: list[str], references: list[Any]) -> Sequence[Sequence[float]]:
        """Return a row of numbers for each example, such that the column sums determine the score."""
        pairs = zip(predictions, references, strict=True)
        return [[self.measure([prediction], [reference])] for prediction, reference in pairs]

    def aggregate(self, sums: Sequence[float], count: int) -> float:
        """Return the score of `count` examples from the column `sums` of their statistics."""
        return sums[0] / count

    def select_references(self, predictions: Sequence[str], references: Sequence[Any]) -> list[Any]:
        """Convert texts or lists of texts into the `references` of `measure`."""
        lists = [[reference] if isinstance(reference, str) else reference for reference in references]
        return lists if self.several_references else list(map(select_reference, predictions, lists, strict=True))

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        features = [
            datasets.Features({"predictions": text, "references": reference_type})
            for reference_type in (text, datasets.List(text))
        ]
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)

    def _compute(self, predictions: list[str], references: list[Any]) -> dict[str, float]:
        predictions = list(predictions)
        return {self.key: self.measure(predictions, self.select_references(predictions, references))}


def select_reference[T](prediction: T, alternatives: Sequence[T]) -> T:
    """Return the reference that equals `prediction`, or else the first."""
    return prediction if len(alternatives) > 1 and prediction in alternatives else alternatives[0]


def transpose_references(references: list[list[str]]) -> list[Any]:
    """Convert references by example into sacreBLEU's reference streams, padded with `None`."""
    return list(zip_longest(*references))


class _SacrebleuMetric(Metric):
    several_references = True

    def create_scorer(self, references: list[list[str]]) -> sacrebleu.metrics.base.Metric:
        raise NotImplementedError

    def normalize(self, text: str) -> str:
        return text

    def measure(self, predictions: list[str], references: list[list[str]]) -> float:
        return float(self.create_scorer(references).corpus_score(*self._format(predictions, references)).score)

    # sacreBLEU has no public API for sufficient statistics. These are the two methods that its own bootstrap calls.
    def compute_statistics(self, predictions: list[str], references: list[list[str]]) -> Sequence[Sequence[float]]:
        return self.create_scorer(references)._extract_corpus_statistics(*self._format(predictions, references))

    def aggregate(self, sums: Sequence[float], count: int) -> float:
        return float(self._aggregator._compute_score_from_stats(list(map(round, sums))).score)

    @cached_property
    def _aggregator(self) -> sacrebleu.metrics.base.Metric:
        return self.create_scorer([])

    def _format(self, predictions: list[str], references: list[list[str]]) -> tuple[list[str], list[Any]]:
        normalized = [list(map(self.normalize, alternatives)) for alternatives in references]
        return list(map(self.normalize, predictions)), transpose_references(normalized)


class Bleu(_SacrebleuMetric):
    """sacreBLEU, cased and on detokenised text. Scripts written without spaces are split into characters."""

    key = "bleu"

    def create_scorer(self, references: list[list[str]]) -> sacrebleu.BLEU:
        text = "".join(alternatives[0] for alternatives in references)
        tokenize = "13a"
        if len(regex.findall(f"[{_OTHER_UNSPACED_PATTERN}]", text)) > len(text) / 5:
            tokenize = "char"
        elif len(regex.findall(_HAN_PATTERN, text)) > len(text) / 5:
            tokenize = "zh"
        return sacrebleu.BLEU(tokenize=tokenize, force=True)


class Chrf(_SacrebleuMetric):
    """sacreBLEU's chrF: the F-score of character 6-grams, with beta 2."""

    key = "chrf"

    def create_scorer(self, references: list[list[str]]) -> sacrebleu.CHRF:
        return sacrebleu.CHRF()


class ExactMatch(Metric):
    """The percentage of outputs that equal a reference after NFC normalization."""

    key, several_references = "exact_match", True

    def measure(self, predictions: list[str], references: list[list[str]]) -> float:
        return 100 * sum(map(is_exact_match, predictions, references, strict=True)) / len(references)


def is_exact_match(prediction: object, alternatives: Sequence[object]) -> bool:
    normalized, *references = (unicodedata.normalize("NFC", str(text)) for text in (prediction, *alternatives))
    return normalized in references
