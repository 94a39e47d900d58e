"""An interactive chat in the terminal."""

import sys
from collections.abc import Callable, Iterator

from s2s_hub.errors import UserError
from s2s_hub.utils.logging import logger


def run_chat(generate_reply: Callable[[list[dict[str, str]]], str], lines: Iterator[str]) -> None:
    logger.info("Type a message. An empty line starts a new conversation, and Ctrl-D ends.")
    history: list[dict[str, str]] = []
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        line = next(lines, None)
        if line is None:
            print(file=sys.stderr)
            return
        if not line.strip():
            history = []
            continue
        messages = [*history, {"role": "user", "content": line}]
        try:
            reply = generate_reply(messages)
        except UserError as error:  # An invalid message must not end the chat.
            logger.warning("%s", error)
            continue
        print(reply, flush=True)
        history = [*messages, {"role": "assistant", "content": reply}]
