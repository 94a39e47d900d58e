import re
from collections import Counter

from datasets import Dataset

from s2s_hub import Corpus
from s2s_hub.text.augmentation import add_synthetic_rows, subsample_duplicates
from support.synthetic_data import generate_pronunciations


def create_corpus(pairs):
    return Corpus(Dataset.from_list([{"source": source, "target": target} for source, target in pairs]), "pairs")


def get_pairs(corpus):
    return list(zip(corpus.rows["source"], corpus.rows["target"], strict=True))


def test_spliced_rows_follow_rule_of_real_rows():
    pairs = [(f"{stem}en\tV;PTCP", f"ge{stem}t") for stem in ("mach", "lach", "schalm", "klatsch")]
    corpus = create_corpus(pairs)
    augmented = get_pairs(add_synthetic_rows(corpus, 200, shares_alphabet=True, seed=0))
    assert augmented[:120] == pairs * 30
    assert len(set(augmented[120:])) > 10
    assert all(target == "ge" + source.removesuffix("en\tV;PTCP") + "t" for source, target in augmented)
    assert augmented == get_pairs(add_synthetic_rows(corpus, 200, shares_alphabet=True, seed=0))


def test_rows_spliced_at_alignments_follow_rule_of_real_rows():
    pairs = generate_pronunciations(60, 0)
    synthetic = get_pairs(add_synthetic_rows(create_corpus(pairs), 300, shares_alphabet=False, seed=0))[-300:]
    assert len(set(synthetic) - set(pairs)) > 100
    for source, target in synthetic:
        assert target.replace(" ", "") == re.sub("c(?=[ie])", "t͡ʃ", source).replace("c", "kʰ").replace("sh", "ʃ")


def test_corpus_without_common_stems_is_unchanged():
    corpus = create_corpus([("abc", "xyz")])
    assert add_synthetic_rows(corpus, 10, shares_alphabet=True, seed=0) is corpus


def test_duplicates_are_subsampled_and_targets_keep_their_proportion():
    corpus = create_corpus([("a", "x")] * 100 + [("a", "y")] * 30 + [("b", "x"), ("b", "y")])
    assert Counter(get_pairs(subsample_duplicates(corpus, 0.5))) == {
        ("a", "x"): 10,
        ("a", "y"): 3,
        ("b", "x"): 1,
        ("b", "y"): 1,
    }
