"""Character and phone error rates: Levenshtein edits for each 100 units of the references."""

import unicodedata
from collections.abc import Sequence

import regex
from rapidfuzz.distance import Levenshtein

from s2s_hub.evaluation.metrics import Metric

_MAX_PHONE_CHARACTERS = 3


class CharacterErrorRate(Metric):
    """Edits for each 100 characters, in NFC and with spaces counted, against each output's closest reference."""

    key, greater_is_better, several_references = "cer", False, True

    def get_unit_pattern(self, references: list[list[str]]) -> str:
        return r"(?s)."

    def measure(self, predictions: list[str], references: list[list[str]]) -> float:
        statistics = self.compute_statistics(predictions, references)
        return self.aggregate(list(map(sum, zip(*statistics, strict=True))), len(statistics))

    def compute_statistics(self, predictions: list[str], references: list[list[str]]) -> list[tuple[int, int]]:
        """Return each example's edit count and reference length."""
        pattern = regex.compile(self.get_unit_pattern(references))
        statistics = []
        for prediction, alternatives in zip(predictions, references, strict=True):
            actual, *expected = (
                pattern.findall(unicodedata.normalize("NFC", text)) for text in (prediction, *alternatives)
            )
            counts = ((Levenshtein.distance(actual, units), len(units)) for units in expected)
            statistics.append(min(counts, key=lambda count: (count[0], -count[1])))
        return statistics

    def aggregate(self, sums: Sequence[float], count: int) -> float:
        return 100 * sums[0] / max(sums[1], 1)


class PhoneErrorRate(CharacterErrorRate):
    """Edits for each 100 phones. Spaces separate phones; if most references have none, a phone is a grapheme."""

    key = "per"

    def get_unit_pattern(self, references: list[list[str]]) -> str:
        texts = [alternatives[0] for alternatives in references]
        spaced_count = sum(len(text.split()) > 1 for text in texts)
        # A transcription of one phone, such as AH0, has no space in either notation.
        unspaced_count = sum(len(text) > _MAX_PHONE_CHARACTERS and len(text.split()) == 1 for text in texts)
        return r"\S+" if spaced_count >= unspaced_count else r"(?!\s)\X"
