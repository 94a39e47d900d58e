import pytest

from s2s_hub import UserError

HEADER = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset={}\\n"\n"Plural-Forms: {}\\n"\n\n'
PLURAL = 'msgid "%d file"\nmsgid_plural "%d files"\n'
ENTRIES = r"""#: a.c:1
msgctxt "menu"
msgid ""
"Say \"hi\",\n"
"then wait.\n"
msgstr "Dis « salut »,\npuis attends.\n"

#, fuzzy, c-format
msgid "Run"
msgstr "Cours"

msgid "Stop"
msgstr ""

#~ msgid "Old"
#~ msgstr "Vieux"
"""


@pytest.mark.parametrize(("name", "encoding"), [("a.po", "ISO-8859-1"), ("a.txt", "UTF-8")])
def test_only_finished_entries_are_read_and_the_rest_reported(read_file, captured_logs, name, encoding):
    pairs = read_file(name, (HEADER.format(encoding, "") + ENTRIES).encode(encoding))
    assert pairs == [('Say "hi",\nthen wait.', "Dis « salut »,\npuis attends.")]
    for expected in ("marked fuzzy (line 13)", "no translation (line 17)", "marked obsolete"):
        assert expected in captured_logs.text


@pytest.mark.parametrize(
    ("rule", "forms", "expected"),
    [
        ("nplurals=2; plural=n>1;", ["one", "many"], [("%d file", "one"), ("%d files", "many")]),
        ("nplurals=1; plural=0;", ["many"], [("%d files", "many")]),
        ("nplurals=4; plural=n<3 ? n : 3;", ["zero", "one", "two", "many"], [("%d file", "one"), ("%d files", "many")]),
    ],
)
def test_plural_forms_follow_the_header_rule(read_file, rule, forms, expected):
    translations = "".join(f'msgstr[{index}] "{form}"\n' for index, form in enumerate(forms))
    assert read_file("a.po", HEADER.format("UTF-8", rule) + PLURAL + translations) == expected


def test_unicode_line_separator_stays_in_its_message(read_file):
    assert read_file("a.po", 'msgid "a\u2028b"\nmsgstr "c"\n') == [("a\u2028b", "c")]


def test_syntax_error_names_the_line(read_file):
    with pytest.raises(UserError, match=r"a\.po is not a valid PO file.*line 3"):
        read_file("a.po", 'msgid "a"\nmsgstr "b"\nnonsense\n')
