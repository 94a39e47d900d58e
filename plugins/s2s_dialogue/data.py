"""Reads conversations in any of their forms into one row for each reply of the assistant."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from s2s_dialogue.chatterbot import read_statements
from s2s_dialogue.messages import ASSISTANT, MAX_TURNS, Message, create_conversation, is_message, parse_messages
from s2s_hub import ColumnNames, Corpus, DataSource, UserError
from s2s_hub.toolkit import (
    DataFormat,
    Records,
    SkippedRows,
    attach_punctuation,
    create_dataset,
    detect_format,
    format_count,
    get_source_path,
    has_detached_punctuation,
    logger,
    quote_text,
    read_pairs,
    stream_records,
)

_MESSAGE_LIST_KEYS = ("messages", "conversation", "conversations", "dialog", "dialogue", "turns")
_MAX_REFERENCES = 50


class Exchange(NamedTuple):
    row_number: int
    first_message: str
    history: list[Message]
    reply: str


def read_conversations(source: DataSource, names: ColumnNames) -> Corpus:
    """The additional column `opening` holds the first message of each row's conversation."""
    path = get_source_path(source)
    if path and detect_format(source) in (DataFormat.DIRECTORY, DataFormat.YAML):
        return _build_corpus(list(_read_yaml_exchanges(path, source)), str(path), "line")
    records = stream_records(source) if source.target_column is None else None
    if records and is_message(records.first):  # The file is a single conversation.
        messages = [message for _, message in records.all]
        records = Records(records.name, "conversation", messages, iter([(1, messages)]))
    if records and _get_turns(records.first, source.source_column) is not None:
        return _build_corpus(list(_read_record_exchanges(records, source.source_column)), records.name, records.unit)
    pairs = read_pairs(source, names)
    rows = zip(*(pairs.rows[column][:] for column in ("row_number", "source", "target")), strict=True)
    exchanges = [
        Exchange(row_number, question, create_conversation([question]), answer) for row_number, question, answer in rows
    ]
    return replace(_build_corpus(exchanges, pairs.name, pairs.unit), columns=pairs.columns)


def _read_yaml_exchanges(path: Path, source: DataSource) -> Iterator[Exchange]:
    files = [path]
    if path.is_dir():
        files = sorted(
            file
            for file in path.rglob("*")
            if detect_format(DataSource(file)) == DataFormat.YAML and not file.name.startswith(".")
        )
    if not files:
        raise UserError(f"{path} holds no .yml files. Name a file in it, or open it as a data set with --dataset.")
    conversation_count, keep_hashes = 0, source.settings.get("keep_yaml_hashes", True)
    for file in files:
        skipped_rows = SkippedRows(str(file))
        conversations = list(read_statements(file, source.encoding, skipped_rows, keep_hashes))
        if not conversations and not skipped_rows.row_numbers:
            raise UserError(f"{file} has no list under `conversations:`, as ChatterBot's files have.")
        skipped_rows.report(kept=len(conversations))
        conversation_count += len(conversations)
        for line, statements in conversations:
            for index in range(1, len(statements)):
                history = create_conversation(statements[max(0, index - MAX_TURNS) : index])
                yield Exchange(line, statements[0], history, statements[index])
    logger.info(
        "Read %s from %s (ChatterBot YAML, %s).",
        format_count(conversation_count, "conversation"),
        path,
        format_count(len(files), "file"),
    )


def _get_turns(record: Any, column: str | int | None) -> list[Any] | None:
    if isinstance(record, Mapping):
        keys = _MESSAGE_LIST_KEYS if column is None else (str(column).lower(),)
        return next(
            (value for key, value in record.items() if key.strip().lower() in keys and type(value) is list), None
        )
    return record if isinstance(record, list) and any(map(is_message, record[:1])) else None


def _read_record_exchanges(records: Records, column: str | int | None) -> Iterator[Exchange]:
    skipped_rows, kept_count = SkippedRows(records.name, records.unit), 0
    for row_number, record in records.all:
        turns = _get_turns(record, column) or []
        if all(isinstance(turn, str) for turn in turns):  # The first speaker is the user.
            turns = create_conversation([*turns, ""] if len(turns) % 2 == 0 else turns)
        try:
            non_empty = (message for message in parse_messages(turns) if message["content"])
        except UserError as error:
            raise UserError(f"{records.name}, {records.unit} {row_number}: {error}") from error
        messages: list[Message] = [
            {"role": role, "content": "\n".join(message["content"] for message in group)}
            for role, group in groupby(non_empty, lambda message: message["role"])
        ]
        reply_indices = [index for index in range(1, len(messages)) if messages[index]["role"] == ASSISTANT]
        for index in reply_indices:
            yield Exchange(
                row_number,
                messages[0]["content"],
                messages[max(0, index - MAX_TURNS) : index],
                messages[index]["content"],
            )
        kept_count += bool(reply_indices)
        if not reply_indices:
            skipped_rows.add(row_number, "with no assistant reply")
    skipped_rows.report(kept_count)
    logger.info("Read %s from %s (messages).", format_count(kept_count, "conversation"), records.name)


def _build_corpus(exchanges: list[Exchange], name: str, unit: str) -> Corpus:
    row_numbers, first_messages, histories, replies = map(list, zip(*exchanges, strict=True))
    is_detached = has_detached_punctuation(replies)
    if is_detached:
        replies = list(map(attach_punctuation().normalize_str, replies))
        logger.info("  Spaces before punctuation are removed from the replies.")
    question = histories[0][-1]["content"]
    logger.info(
        "  Of %s, the first: %s → %s",
        format_count(len(replies), "answer"),
        quote_text(question),
        quote_text(replies[0]),
    )

    keys = [tuple(message["content"] for message in history) for history in histories]
    answers: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for key, reply in zip(keys, replies, strict=True):
        if len(answers[key]) < _MAX_REFERENCES:
            answers[key][reply] = None
    references = [list({reply: None} | answers[key]) for key, reply in zip(keys, replies, strict=True)]
    columns = {
        "source": histories,
        "target": replies,
        "references": references,
        "opening": first_messages,
        "row_number": row_numbers,
    }
    return Corpus(create_dataset(columns), name, unit, notes={"detached_punctuation": is_detached})
