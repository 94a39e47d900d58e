"""A table of known outputs, which takes precedence over the model."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from s2s_hub.tasks.types import Prediction


class LookupTable:
    """Maps a source to its targets. Sources match regardless of Unicode composition and of spacing."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._targets: dict[str, list[str]] = defaultdict(list)
        for source, target in pairs:
            self._targets[_normalize_source(source)].append(target)

    @property
    def sources(self) -> Iterable[str]:
        return self._targets.keys()

    def get_predictions(self, source: str, n_best: int = 1, ignore_case: bool = False) -> list[Prediction]:
        """Return up to `n_best` targets, most frequent first and otherwise in file order; none if `source` is absent.

        With `ignore_case`, an entry in another letter case is used if there is no exact one.
        """
        key = _normalize_source(source)
        targets = self._targets.get(key) or (self._caseless_targets.get(key.casefold()) if ignore_case else None)
        return [Prediction(target, 0.0, confidence=1.0) for target, _ in Counter(targets).most_common(n_best)]

    @cached_property
    def _caseless_targets(self) -> dict[str, list[str]]:
        merged: dict[str, list[str]] = defaultdict(list)
        for source, targets in self._targets.items():
            merged[source.casefold()] += targets
        return merged


def _normalize_source(source: str) -> str:
    return " ".join(unicodedata.normalize("NFC", source).split())
