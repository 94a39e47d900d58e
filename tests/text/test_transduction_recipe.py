import pytest
from datasets import Dataset

from s2s_hub import Budget, Corpus
from s2s_hub.text.transduction_recipe import TransductionRecipe
from support.synthetic_data import WORDS, generate_pronunciations, generate_reversed_words, generate_spelled_digits

PLURALS = [(word, word + "s") for word in WORDS]


def resolve_recipe(pairs, **settings):
    rows = Dataset.from_list([{"source": source, "target": target} for source, target in pairs])
    return TransductionRecipe(**settings).resolve_corpus_defaults(Corpus(rows, "pairs"))


@pytest.mark.parametrize(
    ("pairs", "copying", "attention"),
    [
        (PLURALS, True, "none"),
        ([(f"{word}\tN;PL", plural) for word, plural in PLURALS], True, "multi-head"),
        ([(word, phones.upper()) for word, phones in generate_pronunciations(50, 0)], False, "none"),
        (generate_spelled_digits(50, 0), False, "multi-head"),
    ],
)
def test_word_corpus_gets_transducer(pairs, copying, attention):
    recipe = resolve_recipe(pairs)
    assert (recipe.transducer, recipe.copying, recipe.attention) == (True, copying, attention)
    assert bool(recipe.synthetic_rows) == (copying or attention == "none")


@pytest.mark.parametrize(
    ("pairs", "settings"),
    [
        (generate_reversed_words(50, 0), {}),
        ([(word, word[::-1]) for word in WORDS], {}),
        ([(f"w{index}", chr(0x4E00 + index)) for index in range(1000)], {}),
        (PLURALS, {"attention": "additive"}),
        (PLURALS, {"transducer": False}),
    ],
)
def test_sentences_reordering_large_alphabets_and_settings_keep_attention_model(pairs, settings):
    recipe = resolve_recipe(pairs, **settings)
    assert (recipe.transducer, recipe.synthetic_rows, recipe.duplicate_exponent) == (False, 0, 1)


def test_sizes_grow_with_corpus_and_budget():
    recipe = TransductionRecipe(transducer=True)
    small, short, long = (
        recipe.resolve_defaults(token_count, 300, Budget(None, minutes, 1e11))
        for token_count, minutes in ((5000, 10), (1_000_000, 2), (1_000_000, 10))
    )
    assert small.hidden_size < short.hidden_size < long.hidden_size
    assert small.batch_tokens < short.batch_tokens < long.batch_tokens
    assert small.dropout > short.dropout


@pytest.mark.parametrize(
    ("token_count", "minutes", "expected"), [(400_000, 2, True), (400_000, 30, False), (60_000, 1, False)]
)
def test_ngram_table_needs_large_corpus_and_few_epochs(token_count, minutes, expected):
    recipe = TransductionRecipe(transducer=True, attention="none").resolve_defaults(
        token_count, 300, Budget(None, minutes, 1e11)
    )
    assert (bool(recipe.ngram_buckets), bool(recipe.token_dropout)) == (expected, not expected)
