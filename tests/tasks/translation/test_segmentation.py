import pytest

from support.translation import segment


@pytest.mark.parametrize(
    ("text", "expected_texts", "expected_separators"),
    [
        (" \ta dog runs\n", ["a dog runs"], [" \t", "\n"]),
        (
            "A dog runs. A man reads.\r\n\r\nA book.",
            ["A dog runs.", "A man reads.", "A book."],
            ["", None, "\r\n\r\n", ""],
        ),
        ("A dog runs. 🎤 A man reads 🎂", ["A dog runs.", "A man reads"], ["", " 🎤 ", " 🎂"]),
        ("  -a, --all     the dogs\n", ["the dogs"], ["  -a, --all     ", "\n"]),
        (
            "<ul><li>a dog</li><li><b>a man</b></li></ul>",
            ["a dog", "a man"],
            ["<ul><li>", "</li><li><b>", "</b></li></ul>"],
        ),
        ("<b>A dog</b> runs.", ["<b>A dog</b> runs."], ["", ""]),
        ("A dog\nruns.\nA man", ["A dog\nruns.", "A man"], ["", "\n", ""]),
        ("A dog {a. B} runs.", ["A dog {a. B} runs."], ["", ""]),
        ("746 https://example.org !", [], ["746 https://example.org !"]),
        ("", [], [""]),
    ],
)
def test_segments_exclude_layout(text, expected_texts, expected_separators):
    segments, separators = segment(text)
    assert ([item.text for item in segments], separators) == (expected_texts, expected_separators)


def test_numbers_are_translated_if_corpus_rewrites_them():
    [only_segment], _ = segment("746", keep_numbers=False)
    assert only_segment.template == "746"
