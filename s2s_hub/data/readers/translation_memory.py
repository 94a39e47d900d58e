"""Reads TMX, and XLIFF 1.2 and 2. Each language is a column, and each translation unit a row."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, islice
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from s2s_hub.data.readers.formats import get_source_name, read_source_lines
from s2s_hub.data.readers.lines import DECOMPRESSION_ERRORS, is_path, open_binary
from s2s_hub.data.readers.table import RawTable, Row
from s2s_hub.data.skipped_rows import SkippedRows
from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.tasks.types import DataSource
from s2s_hub.utils.limits import MAX_DOCUMENT_SIZE

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_CHUNK_BYTES = 1 << 16
_LANGUAGE_SAMPLE_UNITS = 10_000
_UNIT_TAGS = ("tu", "trans-unit", "unit")
_UNFINISHED_STATES = ("new", "initial", "needs-")


def read_translation_memory(source: DataSource) -> RawTable:
    name = get_source_name(source)
    attributes: dict[str, str] = {}
    elements = _iter_elements(source, attributes)
    root_tag = next(elements).tag
    if root_tag not in ("tmx", "xliff"):
        raise UserError(
            f"{name} is XML with the root element <{root_tag}>, and the only XML formats supported are TMX and XLIFF. "
            "Convert it to one of them, or to CSV."
        )
    skipped = SkippedRows(name, "unit")
    read_unit = _read_tmx_unit if root_tag == "tmx" else partial(_read_xliff_unit, attributes, skipped)
    units = ((number, texts) for number, unit in enumerate(elements, 1) for texts in read_unit(number, unit))
    first_units = list(islice(units, _LANGUAGE_SAMPLE_UNITS))
    languages = list(dict.fromkeys(language for _, texts in first_units for language in texts))
    source_language = attributes.get("srclang", "").lower()
    source_index = languages.index(source_language) if source_language in languages else 0

    def iter_rows() -> Iterator[Row]:
        for number, texts in chain(first_units, units):
            if cells := [texts.get(language, "") for language in languages] if texts.keys() & languages else None:
                yield Row(number, cells)
            else:
                skipped.add(number, "in other languages")
        skipped.log()

    is_declared = root_tag == "xliff" or source_language in languages
    default_source = source_index if is_declared else None
    return RawTable(name, root_tag.upper(), iter_rows(), languages, "unit", default_source=default_source)


def _iter_elements(source: DataSource, attributes: dict[str, str]) -> Iterator[Element]:
    """Yield the root, then each unit, without namespaces. `attributes` follows those of the enclosing file."""
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    ancestors: list[Element] = []
    errors = (ParseError, LookupError, ValueError, *DECOMPRESSION_ERRORS)
    with wrap_errors(f"{get_source_name(source)} is not readable XML", *errors):
        for chunk in _iter_chunks(source):
            parser.feed(chunk)
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, Element)
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                    if element.tag in ("header", "xliff", "file"):
                        attributes.update(element.attrib)
                    ancestors.append(element)
                    if len(ancestors) == 1:
                        yield element
                elif ancestors.pop().tag in _UNIT_TAGS and ancestors:
                    yield element
                    ancestors[-1].remove(element)  # Keeps the memory constant.
        parser.close()


def _iter_chunks(source: DataSource) -> Iterator[str | bytes]:
    """A file is passed as bytes, since XML declares its own encoding."""
    if is_path(source.data) and source.encoding == "utf-8":
        with open_binary(source.data) as file:
            yield file.read(_CHUNK_BYTES).lstrip(b" \t\r\n")
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")
    else:
        yield from (line + "\n" for line in read_source_lines(source, MAX_DOCUMENT_SIZE))


def _read_tmx_unit(number: int, unit: Element) -> Iterator[dict[str, str]]:
    texts: dict[str, str] = {}
    alternatives: list[tuple[str, str]] = []
    for variant in unit.findall("tuv"):
        language = variant.get(_XML_LANG, variant.get("lang", "")).lower()
        text = _get_segment_text(variant.find("seg"), {})
        if language in texts:
            alternatives.append((language, text))
        else:
            texts[language] = text
    yield texts
    yield from (texts | {language: text} for language, text in alternatives)


def _read_xliff_unit(
    attributes: Mapping[str, str], skipped: SkippedRows, number: int, unit: Element
) -> Iterator[dict[str, str]]:
    languages = [
        attributes.get(f"{side}-language", attributes.get(key, side)).lower()
        for side, key in (("source", "srcLang"), ("target", "trgLang"))
    ]
    languages = languages if len(set(languages)) == 2 else ["source", "target"]
    original_data = {data.get("id"): data.text or "" for data in unit.iter("data")}
    for segment in unit.findall("segment") or [unit]:
        sides = segment.find("source"), segment.find("target")
        texts = [_get_segment_text(side, original_data) for side in sides]
        state = segment.get("state") or (sides[1].get("state", "") if sides[1] is not None else "")
        if unit.get("translate") == "no" or not texts[1]:
            skipped.add(number, "with no translation")
        elif state.startswith(_UNFINISHED_STATES):
            skipped.add(number, f"with the state {state!r}")
        else:
            yield dict(zip(languages, texts, strict=True))


def _get_segment_text(segment: Element | None, original_data: Mapping[str | None, str]) -> str:
    """Inline tags become the original codes that they stand for, such as `<b>` or `%s`.

    Where the file lacks the code, formatting is dropped, and a placeholder becomes its id in braces.
    """
    parts: list[str] = []
    pending: list[Element | str] = [] if segment is None else [segment]
    while pending:
        if isinstance(element := pending.pop(), str):
            parts.append(element)
            continue
        start, end = (original_data.get(element.get(key), "") for key in ("dataRefStart", "dataRefEnd"))
        if not (element.text or len(element)):
            start = original_data.get(element.get("dataRef")) or element.get("equiv-text") or element.get("disp", "")
            if not start and element.tag in ("x", "ph"):
                start = f"{{{element.get('id') or element.get('x', '')}}}"
        children = (item for child in element for item in (child, child.tail or ""))
        pending += reversed([start, element.text or "", *children, end])
    return "".join(parts).strip()
