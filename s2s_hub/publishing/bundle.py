"""Writes the shareable files of a model.

They are serialized from the loaded model, never copied, so no other file in its directory is included.
"""

from pathlib import Path

from s2s_hub.persistence.layout import EXPORT_DIRECTORY, HISTORY_NAME, SUMMARY_NAME
from s2s_hub.persistence.loading import LoadedModel, save_model
from s2s_hub.publishing.card_merging import CARD_NAME, render_card
from s2s_hub.publishing.model_card import create_model_card
from s2s_hub.utils.filesystem import read_json, write_json


def write_model(loaded: LoadedModel, directory: Path, name: str, existing_card: str | None = None) -> None:
    """`name` is the id or path that the card's examples load. The user's edits to `existing_card` are kept."""
    save_model(loaded.model, loaded.processor, directory)
    summary = read_json(loaded.directory / SUMMARY_NAME)
    if summary:  # String values are dropped, because they may be local paths.
        recipe = summary.get("recipe", {})
        summary["recipe"] = {key: value for key, value in recipe.items() if isinstance(value, int | float)}
    for file_name, content in ((SUMMARY_NAME, summary), (HISTORY_NAME, read_json(loaded.directory / HISTORY_NAME))):
        if content:
            write_json(directory / file_name, content)
    card = create_model_card(loaded, summary, name, has_export=(directory / EXPORT_DIRECTORY).is_dir())
    (directory / CARD_NAME).write_text(render_card(card, existing_card), "utf-8")
