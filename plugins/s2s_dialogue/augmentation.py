"""Derives the training rows of a dialogue model from the corpus."""

import random
from collections.abc import Iterator

import regex

from s2s_dialogue.messages import EMPTY_CONVERSATION, Message, create_conversation

type Row = tuple[int, list[Message], str]
"""A row number, a history and its reply."""

_EMPTY_SOURCE_RATE = 0.1
_MEMORIZED_EMPTY_SOURCE_RATE = 0.3
_UNPUNCTUATED_RATE = 0.1
_LAST_TURN_RATE = 0.5  # Such rows have half the tokens, and any message may start a conversation.
_TRAILING_PUNCTUATION = regex.compile(r"(?:\s*[.,!?。，！？]+)(?=\s|$)")


def augment_for_generalization(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """The user's turns become targets too. The chat template marks the last speaker, which keeps the roles apart."""
    for row_number, history, reply in rows:
        examples = [(history, reply), *([(history[:-1], history[-1]["content"])] if len(history) > 1 else [])]
        for source, target in examples:
            source = source[-1:] if rng.random() < _LAST_TURN_RATE else source
            source = _strip_case_and_punctuation(source) if rng.random() < _UNPUNCTUATED_RATE else source
            yield row_number, source, target
        if rng.random() < _EMPTY_SOURCE_RATE * len(examples):
            yield row_number, EMPTY_CONVERSATION, reply


def augment_for_memorization(rows: list[Row], rng: random.Random) -> Iterator[Row]:
    """Pair each reply with its question as given, in lower case, with a word deleted, and after other turns."""
    unique_rows = list({(str(history), reply): (number, history, reply) for number, history, reply in rows}.values())
    is_multi_turn = any(len(history) > 1 for _, history, _ in unique_rows)
    for row_number, history, reply in unique_rows:
        last_turn = history[-1:]
        sources = [history, _strip_case_and_punctuation(last_turn), _delete_random_word(last_turn, rng)]
        sources += [EMPTY_CONVERSATION] * (rng.random() < _MEMORIZED_EMPTY_SOURCE_RATE)
        for question in (last_turn, _strip_case_and_punctuation(last_turn)) if is_multi_turn else ():
            _, other_history, other_reply = min(rng.choices(unique_rows, k=2), key=lambda row: len(row[2]))
            sources.append(create_conversation([other_history[-1]["content"], other_reply, question[0]["content"]]))
        sources += [last_turn] * (len(history) > 1)
        yield from ((row_number, source, reply) for source in sources)


def _strip_case_and_punctuation(history: list[Message]) -> list[Message]:
    return _replace_last_message(history, _TRAILING_PUNCTUATION.sub("", history[-1]["content"]).lower())


def _delete_random_word(history: list[Message], rng: random.Random) -> list[Message]:
    words = history[-1]["content"].split()
    if len(words) > 3:
        del words[rng.randrange(len(words))]
    return _replace_last_message(history, " ".join(words))


def _replace_last_message(history: list[Message], content: str) -> list[Message]:
    return [*history[:-1], {"role": history[-1]["role"], "content": content or history[-1]["content"]}]
