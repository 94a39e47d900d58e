import pytest

from s2s_translation.spans import DEFAULT_SPAN_PATTERNS, compile_span_patterns, create_template

SPAN_PATTERN = compile_span_patterns(DEFAULT_SPAN_PATTERNS)


def find_spans(text):
    template, spans = create_template(text, SPAN_PATTERN)
    assert spans.fill_sources(template) == text
    return [(span.kind, span.source) for span in spans.values()]


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("term", "https://example.org/maps/v2?id=58&q=%20a#top www.example.org example.com/a desk+1@example.co.uk"),
        ("term", "https://example.org/wiki/Mercury_(planet) café@example.fr"),
        ("term", "--dry-run -v max_length MP3 /usr/bin ~/a/b.txt @user #tag &amp; `x=1` <file> $5 50% 3,50€"),
        ("named", "{0} {name} {{user.name}} ${HOME} %{count} %(name)s %1$s %1 %% $PATH {n,plural,one{a}other{b}}"),
        ("positional", "%s %d %-10s %.2f %lu %08x %*d %@ {} {:.2f}"),
        ("marker", "🎂 👍🏽 👩‍🔬 🇫🇷 ❤️ 1️⃣ 🎉🎉 <x/> </b>"),
        ("block", "<br> <br/> <p> </li>"),
    ],
)
def test_span_is_found_whole_without_surrounding_punctuation(kind, texts):
    for text in texts.split():
        assert find_spans(f"See {text}, or ({text}).") == [(kind, text)] * 2


@pytest.mark.parametrize(
    "text", ["a < b and c > d", "well-known and/or e.g. so", "It costs 3.50 - or 4.", "Wait...what?", "我有3个"]
)
def test_ordinary_text_has_no_spans(text):
    assert find_spans(text) == []


def test_percent_sign_before_word_is_not_a_format():
    assert find_spans("20% discount") == [("term", "20%")]


def test_tags_are_paired_by_name():
    _, spans = create_template('<a href="x>y"><B>one</b></a>', SPAN_PATTERN)
    assert [spans[span.partner].source for span in spans.values()] == ["</a>", "</b>", "<B>", '<a href="x>y">']
