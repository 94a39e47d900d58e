import gzip

import pytest

from s2s_hub import UserError

TMX = """<?xml version="1.0" encoding="{encoding}"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu><note>a, b</note>
<tuv xml:lang="fr"><seg>Un <bpt i="1">&lt;b></bpt>thé<ept i="1">&lt;/b></ept>, <ph x="1"/></seg></tuv>
<tuv xml:lang="EN-us"><seg>A <bpt i="1">&lt;b></bpt><hi>tea</hi><ept i="1">&lt;/b></ept>, <ph x="1"/></seg></tuv></tu>
<tu><tuv lang="en-US"><seg>Go</seg></tuv><tuv lang="fr"><seg>Va</seg></tuv>{more}</tu>
</body></tmx>"""
TMX_PAIRS = [("A <b>tea</b>, {1}", "Un <b>thé</b>, {1}"), ("Go", "Va")]
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="fr"><body><group>
<trans-unit id="1"><source>Hi <g id="1">dear</g> <x id="2" equiv-text="%s"/></source>
<target>Salut <g id="1">cher</g> <x id="2" equiv-text="%s"/></target>
<alt-trans><target>Bonjour</target></alt-trans></trans-unit></group>
<trans-unit id="2"><source>Stop</source></trans-unit>
<trans-unit id="3"><source>Run</source><target state="needs-review-translation">Cours</target></trans-unit>
<trans-unit id="4"><source>Go</source><target state="final"><mrk mtype="seg">Va</mrk></target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr"><file id="f">
<unit id="1"><originalData><data id="d">%s</data></originalData>
<segment><source>Hi <pc id="1">dear</pc> <ph id="2" dataRef="d"/></source>
<target>Salut <pc id="1">cher</pc> <ph id="2" dataRef="d"/></target></segment><ignorable><source> </source></ignorable>
<segment state="final"><source>Go</source><target>Va</target></segment></unit>
<unit id="2"><segment><source>Stop</source></segment></unit>
<unit id="3"><segment state="initial"><source>Run</source><target>Run</target></segment></unit>
</file></xliff>"""


@pytest.mark.parametrize(("name", "encoding"), [("a.tmx", "UTF-16"), ("a.tmx.gz", "ISO-8859-1"), ("a.txt", "UTF-8")])
def test_tmx_gives_pairs_from_its_source_language(read_file, name, encoding):
    content = TMX.format(encoding=encoding, more="").encode(encoding)
    assert read_file(name, gzip.compress(content) if name.endswith(".gz") else content) == TMX_PAIRS


def test_tmx_with_three_languages_needs_a_target_column(read_file):
    content = TMX.format(encoding="UTF-8", more='<tuv xml:lang="de"><seg>Geh</seg></tuv>')
    with pytest.raises(UserError, match=r"'fr', 'en-us', 'de'.*--target-column"):
        read_file("a.tmx", content)
    assert read_file("a.tmx", content, target_column="FR") == TMX_PAIRS


@pytest.mark.parametrize("content", [XLIFF_1, XLIFF_2], ids=["1.2", "2.0"])
def test_xliff_gives_finished_translations_and_reports_the_rest(read_file, captured_logs, content):
    assert read_file("a.xlf", content) == [("Hi dear %s", "Salut cher %s"), ("Go", "Va")]
    assert "no translation (unit 2)" in captured_logs.text and "(unit 3)" in captured_logs.text
    assert read_file("a.xlf", content, source_column="fr")[-1] == ("Va", "Go")


def test_malformed_xml_error_names_the_line(read_file):
    with pytest.raises(UserError, match=r"a\.xlf is not readable XML: mismatched tag: line 6"):
        read_file("a.xlf", XLIFF_1.replace("Stop</source>", "Stop"))
