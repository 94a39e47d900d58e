"""The validated arguments of one training run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s2s_hub.data.options import DataOptions
from s2s_hub.persistence.loading import LoadedModel
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class TrainingArguments:
    task: Task
    recipe: Recipe
    """As loaded: the keys that depend on the corpus or the budget are not resolved yet."""
    user_settings: Mapping[str, Any]
    """The keys of `recipe` that `--set` or `--recipe` gave, as JSON values."""
    train_data: DataOptions
    valid_data: DataOptions | None
    base_model: LoadedModel | None
    base_model_id: str | None
    """Its id on the Hub, if it is not a local directory."""
    output_directory: Path
    device: str | None
    seed: int
    max_steps: int | None
    max_minutes: float | None
    start_time: float
    """The value of `time.monotonic()` from which `max_minutes` counts."""
    overwrite: bool
    resume: bool
