import pytest

from s2s_g2p.lexicon import detect_conventions, is_case_distinctive

WORDS = [f"{onset}{vowel}" for onset in "bdfgklmnpr" for vowel in "aeiou"]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([("Oslo", "o s l o")], False),
        ([(word.title(), " ".join(word)) for word in WORDS], False),
        ([("Ba", "b aː")], False),
        ([(word.title(), " ".join(word) + "ː") for word in WORDS[:5]], True),
        ([("kRSNa", "k r̩ ʂ ɳ a"), ("rAma", "r aː m a"), ("sItA", "s iː t aː")], True),
    ],
)
def test_case_is_distinctive_only_with_repeated_evidence(entries, expected):
    words, pronunciations = zip(*((word, " ".join(word)) for word in WORDS), *entries, strict=True)
    assert is_case_distinctive(words, pronunciations) == expected


@pytest.mark.parametrize(("pronunciation", "boundary"), [("a b", " | "), ("a |", " # "), ("ab", " ")])
def test_word_boundary_differs_from_phones_and_their_separator(pronunciation, boundary):
    assert detect_conventions(["ab"], [pronunciation])["word_boundary"] == boundary
