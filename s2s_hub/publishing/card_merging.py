"""Updates a card on the Hub without losing the user's edits.

Each generated section is enclosed in HTML comments, and a last comment records the checksum of each generated section
and front matter value. A part that still has its checksum is replaced. Any other part is the user's, and stays.
"""

import json
import re
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import yaml
from huggingface_hub import RepoCard

from s2s_hub.errors import wrap_errors
from s2s_hub.utils.logging import logger

CARD_NAME = "README.md"
_SECTION = re.compile(r"<!-- s2s-hub:([a-z]+) -->(.*?)<!-- /s2s-hub:\1 -->", re.DOTALL)
_CHECKSUMS = re.compile(r"<!-- s2s-hub checksums: ([\w= -]*) -->")
_ENFORCED_PARTS = frozenset({"app_file", "data", "model-index", "python_version", "sdk", "sdk_version"})
"""Always replaced, since an outdated value would break the Space or misstate what is published."""


class Card(NamedTuple):
    metadata: Mapping[str, Any]
    sections: Mapping[str, str]
    """Markdown, by a lower-case name."""


def render_card(card: Card, existing_text: str | None = None) -> str:
    """Return the README.md for `card`, with the user's edits to `existing_text` applied."""
    metadata, text = parse_card(existing_text or "")
    match = _CHECKSUMS.search(text)
    checksums = dict(re.findall(r"([\w-]+)=(\w+)", match[1])) if match else {}

    def is_edited(name: str, value: Any) -> bool:
        return name not in _ENFORCED_PARTS and checksums.get(name) != _compute_checksum(value)

    def update_section(section: re.Match[str]) -> str:
        name, content = section[1], section[2].strip()
        new_content = card.sections.get(name, "")
        if not is_edited(name, content):
            return _format_section(name, new_content)
        if checksums.get(name) != _compute_checksum(new_content):
            logger.warning("The card's %r section has your edits, so it is not updated. Check it.", name)
        return section[0]

    for key in dict.fromkeys([*card.metadata, *metadata]):
        if not is_edited(key, metadata.get(key)):
            metadata[key] = card.metadata.get(key)
    if text.strip() and not match:
        logger.warning("The card's existing text is kept above the generated text. Delete what it makes obsolete.")
    present_names = {name for name, _ in _SECTION.findall(text)}
    new_sections = [
        _format_section(name, content)
        for name, content in card.sections.items()
        if name not in present_names and not is_edited(name, None)
    ]
    parts = {name: _compute_checksum(value) for name, value in {**card.metadata, **card.sections}.items()}
    footer = " ".join(f"{name}={checksum}" for name, checksum in parts.items() if checksum)
    paragraphs = [
        f"---\n{yaml.safe_dump(_drop_none(metadata), sort_keys=False, allow_unicode=True)}---",
        _SECTION.sub(update_section, _CHECKSUMS.sub("", text)).strip(),
        *new_sections,
        f"<!-- s2s-hub checksums: {footer} -->\n",
    ]
    return "\n\n".join(filter(None, paragraphs))


def parse_card(text: str) -> tuple[dict[str, Any], str]:
    """Return the front matter and the Markdown."""
    text = text.replace("\r\n", "\n")
    if not text.lstrip().startswith("---"):
        return {}, text
    with wrap_errors(f"The front matter of {CARD_NAME} cannot be read"):
        card = RepoCard(text)
    return card.data.to_dict(), card.text


def _format_section(name: str, content: str) -> str:
    return "\n\n".join(filter(None, (f"<!-- s2s-hub:{name} -->", content, f"<!-- /s2s-hub:{name} -->")))


def _compute_checksum(value: Any) -> str | None:
    return None if value is None else f"{zlib.crc32(json.dumps(value, sort_keys=True, default=str).encode()):08x}"


def _drop_none(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in metadata.items() if value is not None}
