import pytest
import regex

from s2s_normalization.synthetic_data import SPAN_PATTERN, generate_examples, spell_cardinal, spell_ordinal, spell_year


def test_numbers_are_spelled_correctly():
    assert spell_cardinal(120_019) == "one hundred twenty thousand nineteen"
    assert spell_cardinal(7_000_500_000) == "seven billion five hundred thousand"
    assert list(map(spell_ordinal, (12, 20, 23))) == ["twelfth", "twentieth", "twenty third"]
    years = ["nineteen hundred", "nineteen oh five", "two thousand seven", "twenty ten"]
    assert list(map(spell_year, (1900, 1905, 2007, 2010))) == years


def test_examples_cover_zero_and_each_is_one_span():
    examples = dict(generate_examples(5000))
    assert (examples["0"], examples["£1"]) == ("zero", "one pound")
    assert [written for written in examples if regex.findall(SPAN_PATTERN, f"Say {written}.") != [written]] == []


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("I paid $5 for 2 apples on March 3, 2031.", ["$5", "2", "March 3, 2031"]),
        ("Born in 1987 (in May), she came 3rd, at 10:30.", ["in 1987", "3rd", "10:30"]),
        ("You may 1,500 times read B2B & Привет", ["1,500", "B2B", "&", "Привет"]),
        ("Nothing here, really.", []),
    ],
)
def test_span_pattern_matches_whole_tokens(text, spans):
    assert regex.findall(SPAN_PATTERN, text) == spans
