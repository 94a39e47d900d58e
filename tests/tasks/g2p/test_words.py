import pytest

from s2s_g2p.words import restrict_word, split_words


@pytest.mark.parametrize(
    ("text", "punctuation", "expected"),
    [
        ('"Hello," she said (twice).', "", ["Hello", "she", "said", "twice"]),
        ("don't 'quote' well-known", "'-", ["don't", "quote", "well-known"]),
        ("well-known", "'", ["well", "known"]),
        ("'em", "'", ["'em"]),
        ("a.m.", ".", ["a.m."]),
        ("end.", ".", ["end"]),
        ("R&D: $3.50\nor 5%", "", ["R&D", "$3.50", "or", "5%"]),
        ("cafe\u0301 नमस्ते।", "", ["café", "नमस्ते"]),
        (" ?! ", "", []),
    ],
)
def test_split_words(text, punctuation, expected):
    assert split_words(text, 1, punctuation) == expected


def test_lexicon_of_phrases_keeps_short_phrases_whole():
    assert split_words("a dua", 2, "") == ["a dua"]
    assert split_words("a dua a", 2, "") == ["a", "dua", "a"]


def test_restrict_word_folds_case_and_diacritics_and_reports_symbols():
    assert restrict_word("Café's2&ж", set("CéÉ'2&жЖ")) == ("cafesж", "2&")
