"""Derives training rows for a transducer: spliced rows for a small corpus, and fewer duplicates for a large one."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from s2s_hub.data.arrow import create_dataset, sample_rows
from s2s_hub.data.splitting import select_corpus_rows
from s2s_hub.tasks.types import Corpus
from s2s_hub.text.character_alignment import align_characters

type _SyntheticRow = tuple[int, str, str]
"""The index of the row that it is derived from, a source and a target."""

_MIN_STEM_LENGTH = 3
_KEPT_CHARACTERS = 2
_MAX_REPEATS = 30
_NOISE_RATE = 0.15  # Random characters teach the model to copy sequences that no real stem has.
_MAX_SPLICED_ROWS = 5000
_MAX_ALIGNED_LENGTH = 40
_MAX_STEM_SEARCH_LENGTH = 200


class _Stem(NamedTuple):
    """The longest common substring of a row's source and target."""

    row_index: int
    text: str
    source_start: int
    target_start: int


def subsample_duplicates(corpus: Corpus, exponent: float) -> Corpus:
    """Keep n ** `exponent` copies of a source's most frequent row, and its other rows in their original proportion."""
    table = corpus.rows.with_format("arrow")[:].select(["source", "target"])
    table = table.append_column("index", pa.array(np.arange(len(table))))
    groups = table.group_by(["source", "target"], use_threads=False).aggregate([("index", "min"), ("index", "count")])
    counts, max_counts = groups["index_count"].to_numpy(), np.zeros(len(groups))
    source_ids = groups["source"].combine_chunks().dictionary_encode().indices.to_numpy()
    np.maximum.at(max_counts, source_ids, counts)
    copy_counts = np.rint(counts * max_counts[source_ids] ** (exponent - 1)).astype(int)
    return select_corpus_rows(corpus, np.repeat(groups["index_min"].to_numpy(), copy_counts))


def add_synthetic_rows(corpus: Corpus, row_count: int, shares_alphabet: bool, seed: int) -> Corpus:
    """Add `row_count` synthetic rows, and repeat the real ones to about the same number, but at most 30 times."""
    rows = sample_rows(corpus.rows, _MAX_SPLICED_ROWS)
    splice = _splice_stems if shares_alphabet else _splice_alignments
    synthetic = list(islice(splice(rows["source"], rows["target"], random.Random(seed)), row_count))
    if not synthetic:
        return corpus
    indices, sources, targets = zip(*synthetic, strict=True)
    columns = {name: [values[index] for index in indices] for name, values in rows.items()}
    real = corpus.rows.with_format("arrow")[:]
    tables = [real] * min(_MAX_REPEATS, math.ceil(row_count / len(real)))
    tables.append(pa.table(columns | {"source": sources, "target": targets}, schema=real.schema))
    return replace(corpus, rows=create_dataset(pa.concat_tables(tables).combine_chunks()))


def _splice_stems(sources: Sequence[str], targets: Sequence[str], rng: random.Random) -> Iterator[_SyntheticRow]:
    """Replace the start of a row's stem by that of another, up to a common character. Affixes depend on the end."""
    stems, prefixes = _find_stems(sources, targets), defaultdict(list)
    for stem in stems:
        for index, character in enumerate(stem.text):
            prefixes[character].append(stem.text[:index])
    alphabet = list(prefixes)
    while stems:
        row_index, text, source_start, target_start = rng.choice(stems)
        cut = rng.randint(0, len(text) - _KEPT_CHARACTERS)
        prefix, source, target = rng.choice(prefixes[text[cut]]), sources[row_index], targets[row_index]
        prefix = "".join(rng.choice(alphabet) if rng.random() < _NOISE_RATE else character for character in prefix)
        source = source[:source_start] + prefix + source[source_start + cut :]
        yield row_index, source, target[:target_start] + prefix + target[target_start + cut :]


def _splice_alignments(sources: Sequence[str], targets: Sequence[str], rng: random.Random) -> Iterator[_SyntheticRow]:
    """Join the start of one row to the end of another, at a character that has the same target units in both."""
    separator = " " if sum(" " in target for target in targets) > len(targets) / 2 else ""
    pairs = [
        (source, tuple(target.split() if separator else target)) if len(source) <= _MAX_ALIGNED_LENGTH else ("", ())
        for source, target in zip(sources, targets, strict=True)
    ]
    alignments = [(row_index, links) for row_index, links in enumerate(align_characters(pairs)) if links]
    suffixes = defaultdict(list)
    for _, links in alignments:
        for index, link in enumerate(links):
            suffixes[link].append(links[index:])
    while alignments:
        row_index, links = rng.choice(alignments)
        cut = rng.randrange(len(links))
        characters, unit_groups = zip(*links[:cut], *rng.choice(suffixes[links[cut]]), strict=True)
        if target := separator.join(chain.from_iterable(unit_groups)):
            yield row_index, "".join(characters), target


def _find_stems(sources: Sequence[str], targets: Sequence[str]) -> list[_Stem]:
    stems = []
    for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
        word = source.partition("\t")[0][:_MAX_STEM_SEARCH_LENGTH]
        match = SequenceMatcher(None, word, target[:_MAX_STEM_SEARCH_LENGTH], autojunk=False).find_longest_match()
        if match.size >= _MIN_STEM_LENGTH:
            stems.append(_Stem(index, word[match.a : match.a + match.size], match.a, match.b))
    return stems
