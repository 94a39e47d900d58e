"""Aligns each source character with up to three target units, by EM (after Jiampojamarn et al., 2007)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

type Units = tuple[str, ...]
type Link = tuple[str, Units]
"""A source character and its target units."""

_LENGTH_PRIORS = (0.3, 1.0, 0.1, 0.01)  # By number of units.
_EM_ITERATIONS = 4


def align_characters(pairs: Sequence[tuple[str, Units]]) -> list[list[Link]]:
    """Return the links of each pair; none if the target is too long for its source."""
    probabilities: Mapping[Link, float] = defaultdict(lambda: 1.0)
    for _ in range(_EM_ITERATIONS):
        counts: dict[Link, float] = defaultdict(float)
        for source, target in pairs:
            _Lattice(source, target, probabilities).add_expected_counts(counts)
        totals: dict[str, float] = defaultdict(float)
        for (character, _), count in counts.items():
            totals[character] += count
        probabilities = defaultdict(float, {link: count / totals[link[0]] for link, count in counts.items()})
    return [_Lattice(source, target, probabilities).find_links() for source, target in pairs]


class _Lattice:
    def __init__(self, source: str, target: Units, probabilities: Mapping[Link, float]) -> None:
        """`arcs[i]` has the arcs of character i that lead to the end, as (start, end, link, weight)."""
        self.backward = [defaultdict[int, float](float) for _ in range(len(source) + 1)]
        self.backward[-1][len(target)] = 1.0
        self.arcs: list[list[tuple[int, int, Link, float]]] = [[] for _ in source]
        for index in reversed(range(len(source))):
            for end, suffix_weight in self.backward[index + 1].items():
                for length, prior in enumerate(_LENGTH_PRIORS[: end + 1]):
                    link = (source[index], target[end - length : end])
                    if weight := prior * probabilities[link]:
                        self.arcs[index].append((end - length, end, link, weight))
                        self.backward[index][end - length] += weight * suffix_weight

    def add_expected_counts(self, counts: dict[Link, float]) -> None:
        forward = {0: 1 / total} if (total := self.backward[0].get(0)) else {}
        for arcs, backward in zip(self.arcs, self.backward[1:], strict=True):
            previous, forward = forward, defaultdict(float)
            for start, end, link, weight in arcs:
                if start in previous:
                    forward[end] += previous[start] * weight
                    counts[link] += previous[start] * weight * backward[end]

    def find_links(self) -> list[Link]:
        """Follow the most probable arc at each character."""
        links, position = [], 0
        for arcs, backward in zip(self.arcs, self.backward[1:], strict=True):
            candidates = [(weight * backward[end], end, link) for start, end, link, weight in arcs if start == position]
            if not candidates:
                return []
            _, position, link = max(candidates)
            links.append(link)
        return links
