"""Groups the rows of a corpus into examples, each with every output that is correct for its source."""

import json
import unicodedata
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from s2s_hub.tasks.types import Corpus


class Examples(NamedTuple):
    row_indices: list[int]
    """The first row of each example in the corpus."""
    references: list[list[Any]]
    """The correct outputs of each example."""


def group_examples(corpus: Corpus, merge_sources: bool) -> Examples:
    """With `merge_sources`, the rows that give one source different targets form one example.

    An identical pair counts each time that it occurs, so frequent sources keep their weight.
    """
    references = corpus.references
    if "references" in corpus.rows.column_names:
        return Examples(list(range(len(references))), references)
    if not merge_sources:
        return Examples(list(range(len(references))), [[target] for target in references])
    keys = list(map(_get_source_key, corpus.rows["source"][:]))
    target_counts: dict[str, Counter[str]] = defaultdict(Counter)
    example_counts: Counter[str] = Counter()
    row_indices = []
    for index, (key, target) in enumerate(zip(keys, references, strict=True)):
        target_counts[key][target] += 1
        if target_counts[key][target] > example_counts[key]:
            example_counts[key] += 1
            row_indices.append(index)
    alternatives = {key: list(counts) for key, counts in target_counts.items()}
    return Examples(row_indices, [alternatives[keys[index]] for index in row_indices])


def _get_source_key(source: object) -> str:
    return unicodedata.normalize("NFC", source) if isinstance(source, str) else json.dumps(source, default=repr)
