"""Classification metrics. Labels are compared by `create_label_key`."""

from collections import Counter
from collections.abc import Sequence

from s2s_classification.labels import create_label_key
from s2s_hub import Metric

_MAX_STATISTICS_CELLS = 10_000_000


class Accuracy(Metric):
    """The percentage of predictions that equal their reference."""

    key = "accuracy"

    def measure(self, predictions: list[str], references: list[str]) -> float:
        return sum(score for (score,) in self.compute_statistics(predictions, references)) / len(references)

    def compute_statistics(self, predictions: list[str], references: list[str]) -> Sequence[Sequence[float]]:
        return [[100.0 * (predicted == expected)] for predicted, expected in _get_key_pairs(predictions, references)]


class MacroF1(Metric):
    """The mean F1 of the labels that occur in the references or the predictions."""

    key = "macro_f1"

    def measure(self, predictions: list[str], references: list[str]) -> float:
        pairs = _get_key_pairs(predictions, references)
        true_positives = Counter(predicted for predicted, expected in pairs if predicted == expected)
        totals = Counter(label for pair in pairs for label in pair)
        sums = [value for label, total in totals.items() for value in (true_positives[label], total)]
        return self.aggregate(sums, len(pairs))

    def compute_statistics(self, predictions: list[str], references: list[str]) -> Sequence[Sequence[float]]:
        """Return two columns for each label: its true positives, and its occurrences on either side."""
        pairs = _get_key_pairs(predictions, references)
        labels = dict.fromkeys(label for pair in pairs for label in pair)
        if 2 * len(labels) * len(pairs) > _MAX_STATISTICS_CELLS:
            return super().compute_statistics(predictions, references)
        return [[value for label in labels for value in (pair.count(label) // 2, pair.count(label))] for pair in pairs]

    def aggregate(self, sums: Sequence[float], count: int) -> float:
        if len(sums) == 1:
            return super().aggregate(sums, count)
        scores = [
            2 * true_positives / total for true_positives, total in zip(sums[::2], sums[1::2], strict=True) if total
        ]
        return 100 * sum(scores) / len(scores)


def _get_key_pairs(predictions: list[str], references: list[str]) -> list[tuple[str, str]]:
    get_key = create_label_key(predictions, references)
    return list(zip(map(get_key, predictions), map(get_key, references), strict=True))
