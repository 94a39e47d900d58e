"""Conversations as lists of messages, and the chat template that turns one into the encoder's text."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from s2s_hub import UserError
from s2s_hub.toolkit import check_texts, quote_text

USER, ASSISTANT = "user", "assistant"
MAX_TURNS = 8
"""The upper bound of the recipe key `turns`."""
TEMPLATE_CHARACTERS = "\n◆"
"""The characters that the template adds. The first separates turns, and the second marks an assistant turn."""

_ROLES = dict.fromkeys((USER, "human", "customer"), USER)
_ROLES |= dict.fromkeys((ASSISTANT, "bot", "gpt", "model", "agent"), ASSISTANT)
_IGNORED_ROLES = ("system", "developer", "tool", "function")
_TEMPLATE = r"""
{%- for message in (messages | selectattr("role", "in", ["user", "assistant"]) | list)[-TURNS:] -%}
    {%- if message.content is string -%}
        {%- set text = message.content -%}
    {%- else -%}
        {%- set text = message.content | selectattr("text", "string") | map(attribute="text") | join(" ") -%}
    {%- endif -%}
    {%- set text = text.split() | join(" ") -%}
    {{- "◆ " if message.role == "assistant" else "" -}}
    {{- text if loop.last else text[-120:] | trim ~ "\n " -}}
{%- endfor -%}
"""


class Message(TypedDict):
    role: str
    content: str


def create_chat_template(turns: int) -> str:
    """The template keeps the last `turns` messages, and truncates all but the last to their final 120 characters."""
    return _TEMPLATE.strip().replace("TURNS", str(turns))


def get_template_turns(chat_template: str) -> int | None:
    """Return the `turns` of a template from `create_chat_template`, or `None` for any other template."""
    return next((turns for turns in range(1, MAX_TURNS + 1) if f"[-{turns}:]" in chat_template), None)


def create_conversation(texts: Sequence[str]) -> list[Message]:
    """Return `texts` as messages whose roles alternate and end with the user."""
    return [
        {"role": USER if (len(texts) - index) % 2 else ASSISTANT, "content": text} for index, text in enumerate(texts)
    ]


EMPTY_CONVERSATION = create_conversation([""])
"""Rows with this source teach the model the prior probability of each reply, which ranking needs."""


def is_message(value: Any) -> bool:
    keys = {str(key).lower() for key in value} if isinstance(value, Mapping) else set()
    return "role" in keys or {"from", "value"} <= keys


def parse_messages(value: Any) -> list[Message]:
    """Convert a text or a list of messages into user and assistant messages with canonical roles."""
    if isinstance(value, Mapping):
        value = value.get("messages", [value])
    if isinstance(value, str):
        value = [{"role": USER, "content": value}]
    if not isinstance(value, Sequence) or not all(map(is_message, value)):
        raise UserError(
            f'{quote_text(str(value))} is neither a text nor a list of {{"role": …, "content": …}} messages.'
        )
    messages: list[Message] = []
    for message in value:
        fields = {str(key).lower(): field for key, field in message.items()}
        role = str(fields.get("role", fields.get("from"))).strip().lower()
        if role in _IGNORED_ROLES:
            continue
        if role not in _ROLES:
            raise UserError(f"The role {quote_text(role)} is not user, assistant or system.")
        content = next((fields[key] for key in ("content", "value", "text") if key in fields), None)
        if isinstance(content, list):  # Content blocks, as chat APIs send them.
            content = " ".join(
                str(block["text"]) for block in content if isinstance(block, Mapping) and block.get("text")
            )
        if content is None and role != ASSISTANT:  # An assistant message that calls a tool has no content.
            raise UserError(f"The message {quote_text(str(message))} has no content.")
        check_texts([content or ""])
        messages.append({"role": _ROLES[role], "content": (content or "").strip()})
    return messages
