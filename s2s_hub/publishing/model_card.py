"""Generates the model card."""

import re
import shlex
from collections.abc import Mapping
from importlib.metadata import requires
from typing import Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined
from packaging.requirements import Requirement

from s2s_hub.exporters.web import is_scored_on_training_rows
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.publishing.card_merging import Card
from s2s_hub.tasks import registry


def create_model_card(loaded: LoadedModel, summary: Mapping[str, Any] | None, name: str, has_export: bool) -> Card:
    """`summary` is the content of `training.json`. Each block of the template is a section."""
    task, model = loaded.task, loaded.model
    scores = {key: value for key, value in (summary["validation"] if summary else {}).items() if key != "rows"}
    is_memorized = is_scored_on_training_rows(summary or {})
    dataset_name = f"Its own {'training' if is_memorized else 'validation'} rows"
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag=task.hub_tag,
        tags=["s2s-hub", task.name],
        base_model=summary.get("base_model") if summary else None,
        model_name=name.rpartition("/")[2],
        eval_results=[
            EvalResult(task.hub_tag or task.name, "custom", dataset_name, key, round(value, 2))
            for key, value in scores.items()
        ]
        or None,
    ).to_dict()
    metadata.pop("model_name", None)
    environment = Environment(
        loader=PackageLoader(__package__ or "", "."), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"text": _escape_markdown, "number": "{:,}".format, "quote": shlex.quote}
    template = environment.get_template("model_card.jinja")
    context = template.new_context(
        {
            "name": name,
            "task": task,
            "architecture": task.describe(model),
            "parameters": model.num_parameters(),
            "columns": getattr(model.config, "column_names", None),
            "encoder_decoder": model.config.is_encoder_decoder,
            "summary": summary,
            "scores": scores,
            "is_memorized": is_memorized,
            "data_notice": format_data_notice(loaded),
            "has_remote_code": registry.find_plugin("model", model.config.model_type).distribution == "s2s-hub",
            "has_export": has_export,
            "requirements": [_get_transformers_requirement(), "torch", *task.requirements(model)],
            "forward_example": task.format_forward_example(model),
        }
    )
    sections = {section: "".join(render(context)).strip() for section, render in template.blocks.items()}
    return Card(task.get_card_metadata(model) | metadata, sections)


def format_data_notice(loaded: LoadedModel) -> str:
    """Return the Markdown that says whether training data can be read from the model's files."""
    if stored_data := loaded.task.describe_stored_data(loaded.model):
        return f"**These files contain training data.** {_escape_markdown(stored_data)}"
    return "The training examples are not published here."


def _get_transformers_requirement() -> str:
    requirements = map(Requirement, requires("s2s-hub") or ())
    return next(
        (str(requirement) for requirement in requirements if requirement.name == "transformers"), "transformers"
    )


def _escape_markdown(value: object) -> str:
    """Return `value` as one line of literal text. In CommonMark, a backslash escapes any ASCII punctuation."""
    return re.sub(r"[!-+/:-@\[-`{-~]|\.(?=\S)|^-", r"\\\g<0>", " ".join(str(value).split()))
