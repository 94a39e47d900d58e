import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_translation.masking import PLACEHOLDER_TOKENS, TERM_TOKENS
from support.translation import translate

SPANS = [
    "1987",
    "364.75",
    "https://example.org/a?b=c",
    "desk@example.org",
    "%s",
    "%d",
    "{name}",
    "🎂",
    "Zbigniew",
    "€20",
]
NOISE = [
    *PLACEHOLDER_TOKENS,
    "Hund",
    "rennt",
    " ",
    " ",
    " ",
    ".",
    "47",
    "36",
    "%s",
    "%x",
    "<b>",
    "</b>",
    "{name}",
    "🎂",
    "%",
]


def forget_unknown_text(source):
    """Imitates a trained model: it copies words, placeholder tokens and two digits, and garbles the rest."""
    return re.sub(r"\S*[^\w\s.\ue000-\ue0ff]\S*|Zbigniew", "xyz", re.sub(r"(\d\d)\d+", r"\1", source))


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("placeholder_tokens", [True, False])
def test_span_that_model_cannot_copy_is_restored_in_place(span, placeholder_tokens):
    text = f"A man has {span} in the park."
    assert translate(text, forget_unknown_text, placeholder_tokens=placeholder_tokens).output == text


@given(
    spans=st.lists(st.sampled_from([*SPANS, "<b>red</b>"]), min_size=1, max_size=10),
    noise=st.lists(st.sampled_from(NOISE), max_size=20),
    placeholder_tokens=st.booleans(),
)
def test_every_span_comes_out_once_whatever_the_model_generates(spans, noise, placeholder_tokens):
    text = " A man has " + " the ".join(spans) + " in a park.\n"
    output = translate(text, lambda source, **_: "".join(noise), placeholder_tokens=placeholder_tokens).output
    for span in [*SPANS, "<b>", "</b>", "%x", *PLACEHOLDER_TOKENS]:
        assert output.count(span) == text.count(span), span
    assert re.findall("%[sd]", output) == re.findall("%[sd]", text)
    tags = re.findall("</?b>", output)
    assert all(tags[:end].count("<b>") >= tags[:end].count("</b>") for end in range(len(tags)))
    assert output.startswith(" ") and output.endswith("\n")


def test_correct_unmasked_output_is_not_decoded_again():
    assert translate("A man has 3 dogs.", {"A man has 3 dogs.": "Ein Mann hat 3 Hunde."}.__getitem__).warnings == ()


def test_spelled_out_number_is_restored_as_digits():
    outputs = {"A man has 3 dogs.": "Ein Mann hat drei Hunde.", "A man has 47 dogs.": "Ein Mann hat 47 Hunde."}
    assert translate("A man has 3 dogs.", outputs.__getitem__).output == "Ein Mann hat 3 Hunde."


@pytest.mark.parametrize(
    ("text", "expected", "warning_count"), [("{0} has {1}", "{1} de {0}", 0), ("%s has %d", "%s de %d", 1)]
)
def test_only_named_placeholders_may_be_reordered(text, expected, warning_count):
    prediction = translate(text, lambda source: f"{TERM_TOKENS[1]} de {TERM_TOKENS[0]}")
    assert (prediction.output, len(prediction.warnings)) == (expected, warning_count)


def test_tags_follow_their_words():
    def swap_words(source):
        return re.sub(r"(.) red(.)(.) dog(.)", r"\3 chien\4\1 rouge\2", source) if "<" not in source else "xyz"

    assert translate("a <b>red</b> <i>dog</i> runs", swap_words).output == "a <i>chien</i> <b>rouge</b> runs"


def test_dropped_span_is_inserted_with_warning():
    prediction = translate("A man has {0} in the park.", lambda source: "Ein Mann hat in dem Park.")
    assert prediction.output == "Ein Mann hat {0} in dem Park."
    assert "{0}" in prediction.warnings[0]


def test_added_full_stop_is_not_appended_to_url():
    output = translate("a man reads www.example.org", forget_unknown_text, stop=".", openers={}).output
    assert output == "a man reads www.example.org"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a dog in the dog park of dogs", "a Köter in the Hundewiese of dogs"),
        ("Red is the man of IT, it is", "Rouge is the man of EDV, it is"),
        ("the dog of dog@example.org", "the Köter of dog@example.org"),
        ("the MP3 file", "the Audiodatei"),
        ("我的狗很好", "我的 chien 很好"),
        ("dog", "Köter"),
    ],
)
def test_glossary_terms_are_forced(text, expected):
    glossary = {
        "dog": "Köter",
        "dog park": "Hundewiese",
        "red": "rouge",
        "IT": "EDV",
        "mp3 file": "Audiodatei",
        "狗": " chien ",
    }
    assert translate(text, lambda source: source, glossary).output == expected


@pytest.mark.parametrize("loop", [" " * 40, " mit einem Hut" * 5, "-" * 30, " 20," * 20])
def test_runaway_is_decoded_again_without_length_penalty(loop):
    def model(source, length_penalty=None, **_):
        return "Ein Mann." if length_penalty == 0 else f"Ein Mann{loop}"

    assert translate("A man.", model).output == "Ein Mann."


def test_persistent_loop_is_removed_with_warning():
    prediction = translate("A man.", lambda source, **_: "Ein Mann" + " mit Hut" * 9 + ".")
    assert (prediction.output, len(prediction.warnings)) == ("Ein Mann mit Hut.", 1)


@pytest.mark.parametrize("text", ["a man, a man, a man, a man", "the 1000000000000 dogs"])
def test_repetition_in_source_is_kept(text):
    assert translate(text, lambda source: source).output == text


def test_private_use_characters_in_input_are_kept():
    text = "{0} a \U000f0000 dog \ue000 runs"
    assert translate(text, lambda source: source).output == text


def test_lone_unknown_word_is_copied_with_warning():
    prediction = translate("Zbigniew", pytest.fail, stop=".", openers={})
    assert (prediction.output, prediction.confidence, len(prediction.warnings)) == ("Zbigniew", 0.5, 1)
