import random
import re

import pytest

from s2s_hub import Corpus, toolkit
from s2s_hub.tasks import registry
from s2s_translation import training
from s2s_translation.bloom_filter import build_bloom_filter, contains_key
from s2s_translation.masking import PLACEHOLDER_TOKENS
from s2s_translation.recipe import TranslationRecipe

DICTIONARY = {"cat": "chat", "dog": "chien", "red": "rouge", "sees": "voit", "eats": "mange", "bird": "oiseau"}


def create_corpus(pairs):
    sources, targets = zip(*pairs, strict=True)
    return Corpus(
        toolkit.create_dataset({"source": sources, "target": targets, "row_number": range(len(pairs))}), "pairs"
    )


def generate_pairs(count):
    rng = random.Random(0)
    sentences = [rng.sample(list(DICTIONARY), 3) for _ in range(count)]
    return [(" ".join(words), " ".join(map(DICTIONARY.get, reversed(words)))) for words in sentences]


def test_copy_examples_edit_aligned_words():
    pairs = generate_pairs(400)
    rows = training.augment_corpus(create_corpus(pairs), TranslationRecipe(copy_examples=0.5), 0).rows[:]
    examples = list(zip(rows["source"], rows["target"], strict=True))
    assert examples[:400] == pairs and len(examples) == 600
    assert set(PLACEHOLDER_TOKENS) <= set("".join(rows["target"]))
    for source, target in examples[400:]:
        source_words, target_words = (re.sub("[\ue010-\ue022]", "", text).split() for text in (source, target))
        assert [DICTIONARY.get(word, word) for word in reversed(source_words)] == target_words
        assert (source, target) not in pairs


def test_word_of_fixed_expression_is_not_replaced():
    pairs = [(f"{source} in front", f"{target} devant") for source, target in generate_pairs(200)]
    pairs += [(f"in {source}", f"dans {target}") for source, target in generate_pairs(400)]
    rows = training.augment_corpus(create_corpus(pairs), TranslationRecipe(copy_examples=1), 0).rows[600:]
    assert len(rows["source"]) > 100
    assert all("front" in source for source, row in zip(rows["source"], rows["row_number"], strict=True) if row < 200)


def test_whitespace_runs_are_collapsed_only_for_new_recipes():
    corpus = create_corpus([("  -a     all\n", "  -a\ttout\xa0:\n")])
    assert training.augment_corpus(corpus, TranslationRecipe(), 0) is corpus
    rows = training.augment_corpus(corpus, TranslationRecipe(copy_examples=0.1), 0).rows
    assert (rows[0]["source"], rows[0]["target"]) == ("-a all", "-a tout\xa0:")


def test_lowercase_source_makes_tokenizer_ignore_case():
    corpus = create_corpus([("The set ℝ", "L'ensemble ℝ")] * 9)
    recipe = training.resolve_recipe(corpus, TranslationRecipe(lowercase_source=True))
    tokenizer = registry.load_task("translation").build_processor(corpus, recipe)
    assert tokenizer.encode("THE SET") == tokenizer.encode("the set")
    assert "L" in tokenizer.get_vocab()
    with pytest.raises(ValueError, match="shared_vocab=false"):
        TranslationRecipe(lowercase_source=True, shared_vocab=True)


NOUNS = [f"{first}{second}o" for first in "BCDFGHJK" for second in "aeiou"]


@pytest.mark.parametrize(
    ("pairs", "key", "expected"),
    [
        (generate_pairs(50), "copy_names", True),
        ([(f"we met {noun}", f"on a vu {noun}") for noun in NOUNS], "copy_names", True),
        ([(f"wir sehen {noun}", "we see things") for noun in NOUNS], "copy_names", False),
        ([("we see things", "мы видим")], "copy_names", False),
        (generate_pairs(50), "keep_numbers", True),
        ([("1", "one"), ("2", "two"), ("3", "three")], "keep_numbers", False),
        ([(f"{day} May 2020", f"2020-05-{day}") for day in range(10, 30)], "keep_numbers", False),
        ([("Save File", "Enregistrer le fichier")], "keep_title_case", False),
        (generate_pairs(50), "placeholder_tokens", False),
    ],
)
def test_rules_follow_corpus(pairs, key, expected):
    assert training.compute_task_options(create_corpus(pairs))[key] is expected


def test_lexicon_has_usual_forms_and_no_names():
    pairs = [("The gates of Paris and London", "Les portes de Paris et Londres"), ("We met Gates at gates", "Vu Gates")]
    [lexicon] = training.compute_task_options(create_corpus(pairs))["lexicons"]
    keys = ["the", "The", "gates", "=Gates", "London", "london", "Paris", "paris"]
    assert [key for key in keys if contains_key(lexicon, key)] == ["the", "gates", "=Gates", "London"]


def test_fine_tuning_keeps_base_lexicon_and_placeholder_tokens():
    options = training.compute_task_options(create_corpus(generate_pairs(5)))
    merged = training.merge_task_options(options, options | {"lexicons": ["AAAA"], "placeholder_tokens": True})
    assert merged["lexicons"] == ["AAAA", *options["lexicons"]] and merged["placeholder_tokens"]
    assert not training.merge_task_options(options, {"split_sentences": True})["copy_names"]


def test_bloom_filter_has_no_false_negatives_and_few_false_positives():
    bloom_filter = build_bloom_filter([f"word{index}" for index in range(2000)])
    assert all(contains_key(bloom_filter, f"word{index}") for index in range(2000))
    assert sum(contains_key(bloom_filter, f"name{index}") for index in range(10_000)) < 20
