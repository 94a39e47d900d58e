from datasets import Dataset

from s2s_hub import Corpus
from s2s_hub.evaluation.references import group_examples

ROWS = [("data", "a"), ("cat", "c"), ("data", "b"), ("cat", "c"), ("Data", "d")]
CORPUS = Corpus(Dataset.from_list([{"source": source, "target": target} for source, target in ROWS]), "rows")


def test_variants_merge_and_identical_pairs_keep_their_weight():
    assert group_examples(CORPUS, True) == ([0, 1, 3, 4], [["a", "b"], ["c"], ["c"], ["d"]])


def test_each_row_is_an_example_without_merging():
    assert group_examples(CORPUS, False) == ([0, 1, 2, 3, 4], [[target] for _, target in ROWS])
