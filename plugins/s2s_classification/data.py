"""Reads labelled texts, and holds out a stratified validation split."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from s2s_classification.labels import create_label_key, normalize_label, normalize_text
from s2s_hub import ColumnNames, Corpus, DataSource, UserError
from s2s_hub.toolkit import create_dataset, format_count, logger, quote_text, read_pairs, select_corpus_rows

MAX_LABEL_COUNT = 10_000
_MAX_VALIDATION_FRACTION = 0.1
_MAX_LISTED_LABELS = 20
_MERGE_KEYS: dict[str, Callable[[str], str]] = {"none": str, "text": normalize_text, "all": normalize_label}


def read_labelled_texts(source: DataSource, names: ColumnNames) -> Corpus:
    corpus = read_pairs(source, names)
    rows = corpus.rows[:]
    if not _is_direction_known(source, corpus, names) and _is_label_column(rows["source"], rows["target"]):
        logger.info("  The columns are swapped: the one with fewer distinct values holds the labels.")
        rows["source"], rows["target"] = rows["target"], rows["source"]
        corpus = replace(corpus, columns=corpus.columns[::-1])
    labels = _merge_spellings(rows["target"], _MERGE_KEYS[source.settings.get("merge_labels", "all")])
    if not 0 < (label_count := len(set(labels))) <= MAX_LABEL_COUNT:
        raise UserError(
            f"{corpus.name} has {label_count:,} distinct labels, and the range is 2 to {MAX_LABEL_COUNT:,}. "
            "Name the label column with --target-column."
        )
    return replace(corpus, rows=create_dataset(rows | {"target": labels}))


def hold_out_by_label(corpus: Corpus, max_rows: int, seed: int) -> tuple[Corpus, Corpus]:
    """Hold out a tenth of each label's texts, but never its only text. Duplicate texts stay in one split."""
    duplicates, groups_by_label, labels = defaultdict(list), defaultdict(list), corpus.rows["target"][:]
    for index, text in enumerate(corpus.rows["source"][:]):
        duplicates[normalize_text(text)].append(index)
    for indices in duplicates.values():
        groups_by_label[labels[indices[0]]].append(indices)
    fraction, rng = min(_MAX_VALIDATION_FRACTION, max_rows / len(labels)), random.Random(seed)
    valid_indices = {
        index
        for groups in groups_by_label.values()
        for group in rng.sample(groups, min(len(groups) - 1, max(1, round(fraction * len(groups)))))
        for index in group
    }
    if not valid_indices:
        raise UserError(
            f"No label in {corpus.name} has two texts. Check the columns, or name them with --target-column."
        )
    train_indices = [index for index in range(len(labels)) if index not in valid_indices]
    return select_corpus_rows(corpus, train_indices), select_corpus_rows(corpus, sorted(valid_indices))


def find_unknown_labels(corpus: Corpus, known_labels: Sequence[str]) -> Counter[str]:
    """Return the row count of each label of `corpus` that is no spelling of one of `known_labels`."""
    counts = Counter(corpus.rows["target"][:])
    get_key = create_label_key(known_labels, counts)
    known_keys = set(map(get_key, known_labels))
    return Counter({label: count for label, count in counts.items() if get_key(label) not in known_keys})


def report_unknown_labels(corpus: Corpus, known_labels: Sequence[str]) -> None:
    if not (counts := find_unknown_labels(corpus, known_labels)):
        return
    if counts.total() == len(corpus.rows):
        raise UserError(
            f"{corpus.name} has {format_labels(counts)}, and the model has only {format_labels(known_labels)}. "
            "Check the file, or name the label column with --target-column."
        )
    logger.warning(
        "The model lacks %s, in %s of %s. The metrics count those rows as errors, and the loss omits them.",
        *(format_labels(counts), format_count(counts.total(), "row"), corpus.name),
    )


def format_labels(labels: Collection[str]) -> str:
    listed = ", ".join(map(quote_text, sorted(labels)[:_MAX_LISTED_LABELS]))
    return f"{format_count(len(labels), 'label')} ({listed}{', …' * (len(labels) > _MAX_LISTED_LABELS)})"


def _merge_spellings(labels: list[str], get_key: Callable[[str], str]) -> list[str]:
    """Replace each label by the most frequent spelling that has the same key, and report every merge."""
    counts, spellings_by_key = Counter(labels), defaultdict(list)
    for label, _ in counts.most_common():
        spellings_by_key[get_key(label)].append(label)
    merges = [
        " and ".join(f"{quote_text(label)} ({format_count(counts[label], 'row')})" for label in spellings)
        for spellings in spellings_by_key.values()
        if len(spellings) > 1
    ]
    if merges and len(spellings_by_key) <= MAX_LABEL_COUNT:
        logger.warning(
            "Merged these spellings of a label into the first: %s. To keep them apart, train with "
            "--set merge_labels=none.",
            "; ".join(merges),
        )
    canonical = {label: spellings[0] for spellings in spellings_by_key.values() for label in spellings}
    return [canonical[label] for label in labels]


def _is_direction_known(source: DataSource, corpus: Corpus, names: ColumnNames) -> bool:
    """Return whether an option, a column name or the model's training columns say which column holds the labels."""
    if source.source_column or source.target_column or source.target_file:
        return True
    return any(name in source.trained_on or names.get_role(name) in ("source", "target") for name in corpus.columns)


def _is_label_column(cells: list[str], other_cells: list[str]) -> bool:
    return (len(set(cells)), sum(map(len, cells))) < (len(set(other_cells)), sum(map(len, other_cells)))
