import pytest

from s2s_translation.source_normalization import apply_conventions, detect_conventions


@pytest.mark.parametrize(
    ("sources", "text", "expected"),
    [
        (["Where is it?", "It is here."], "good morning \n", "Good morning. \n"),
        (["Where is it?", "It is here."], "where are you", "Where are you?"),
        (["Where is it?", "It is here."], "iPhones break!", "iPhones break!"),
        (["Where is it?", "a red car"], "good morning", "good morning"),
        (["我喜欢狗。"], "我喜欢猫", "我喜欢猫。"),
    ],
)
def test_input_gets_only_conventions_of_whole_corpus(sources, text, expected):
    assert apply_conventions(text, detect_conventions(sources * 10)) == expected
