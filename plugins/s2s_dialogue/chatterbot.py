"""ChatterBot's YAML: under `conversations`, lists in which each statement answers the one before it."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from s2s_hub import UserError
from s2s_hub.toolkit import SkippedRows, format_count, logger, read_lines

_MAX_DEPTH = 20
_MAX_ALIAS_EXPANSION = 10
_MAX_LISTED_LINES = 20
_LINE_BREAK = re.compile("[\n\r\x85\u2028\u2029]")  # Those of YAML 1.1.
_HASH_TEXT = re.compile(r"(?:\s+#[^\s#](?:(?!\s#[\s#]).)*)?")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # A base loader keeps `no` and `007` as strings.


def read_statements(
    path: Path, encoding: str, skipped_rows: SkippedRows, keep_hashes: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the statements of each conversation.

    YAML ends an unquoted statement at ` #`. With `keep_hashes`, a `#` that no space follows is text, as in `gate #4`.
    """
    text = "\n".join(read_lines(path, encoding)) + "\n"
    comment_lines: list[int] = []
    lines, remaining_size = _LINE_BREAK.split(text), _MAX_ALIAS_EXPANSION * len(text)

    def get_statement(node: yaml.Node) -> str:
        if isinstance(node, yaml.ScalarNode):
            rest = "" if node.style else lines[node.end_mark.line][node.end_mark.column :]
            hash_text = match[0] if keep_hashes and (match := _HASH_TEXT.match(rest)) else ""
            if rest[len(hash_text) :].lstrip().startswith("#"):
                comment_lines.append(node.end_mark.line + 1)
            return f"{node.value}{hash_text}".strip() if node.value else ""
        # YAML parses `- Note: call me` as a mapping and `- [laughs]` as a list. Use their source text instead.
        start, end = node.start_mark, node.end_mark
        source_text = "\n".join([lines[start.line][start.column :], *lines[start.line + 1 : end.line]]).strip()
        return "" if "\n" in source_text or source_text.startswith("- ") else source_text

    for conversation in _parse_conversations(text, path):
        line = conversation.start_mark.line + 1
        statements = list(map(get_statement, conversation.value)) if isinstance(conversation, yaml.SequenceNode) else []
        remaining_size -= len(statements) + sum(map(len, statements))
        if remaining_size < 0:
            raise UserError(f"{path} expands over {_MAX_ALIAS_EXPANSION} times through aliases. Replace them by text.")
        if len(statements) < 2 or not all(statements):
            skipped_rows.add(line, "that is not a list of two or more statements")
        else:
            yield line, statements
    if comment_lines:
        logger.warning(
            "%s: the text from ` #` on is read as a YAML comment in %s (%s). Quote a statement to keep all of it.",
            *(path, format_count(len(comment_lines), "line"), ", ".join(map(str, comment_lines[:_MAX_LISTED_LINES]))),
        )


def _parse_conversations(text: str, path: Path) -> Iterator[yaml.Node]:
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):  # `compose_all` is recursive, so check the depth first.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise UserError(f"{path}, line {event.start_mark.line + 1}, is nested too deeply for a conversation.")
        documents = list(yaml.compose_all(text, _LOADER))
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it holds a control character")
        raise UserError(f"{path}{f', line {mark.line + 1},' if mark else ''} is not valid YAML: {problem}.") from error
    for document in documents:
        lists = [document]
        if isinstance(document, yaml.MappingNode):
            entries = (pair for pair in document.value if isinstance(pair[0], yaml.ScalarNode))
            lists = [value for key, value in entries if key.value.strip().lower() == "conversations"]
        for node in lists:
            if isinstance(node, yaml.SequenceNode):
                yield from node.value
