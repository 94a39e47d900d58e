"""Recipes: flat TOML files of settings, validated into typed objects."""

import os
import sys
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from s2s_hub.errors import UserError, format_suggestion, wrap_errors
from s2s_hub.tasks.base import Task
from s2s_hub.utils.limits import MAX_SEQUENCE_TOKENS

if TYPE_CHECKING:
    from transformers import PreTrainedConfig


class Recipe(BaseModel):
    """The trainer's settings. A task subclasses it to add keys.

    A key is set if a recipe file, `--set` or an earlier `with_defaults` gave it a value other than `None`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    structural: ClassVar[frozenset[str]] = frozenset()
    """The keys that define the architecture or the vocabulary, which fine-tuning cannot change."""

    optimizer: Literal["adamw", "muon", "rmsprop"] = "adamw"
    learning_rate: float | None = Field(None, gt=0)
    embedding_rate: float = Field(3.0, gt=0)
    pretrained_rate: float = Field(0.01, gt=0)
    batch_tokens: int | None = Field(None, ge=1)
    weight_decay: float | None = Field(None, ge=0)
    clip_norm: float = Field(1.0, gt=0)
    epochs: float | None = Field(None, gt=0)
    max_epochs: float | None = Field(None, gt=0)
    target_loss: float | None = Field(None, gt=0)
    refit: bool | None = None
    patience: int = Field(3, ge=1)
    memorize: bool | None = None
    valid_rows: int = Field(1000, ge=1)
    max_length: int = Field(1000, ge=2, le=MAX_SEQUENCE_TOKENS)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    vectors: str | None = None
    freeze_vectors: bool = False
    tensorboard: bool = False

    def is_set(self, key: str) -> bool:
        return key in self.model_fields_set and getattr(self, key) is not None

    def with_defaults(self, **defaults: Any) -> Self:
        """Return a copy in which each key that is not set takes its value from `defaults`."""
        return self.model_copy(update={key: value for key, value in defaults.items() if not self.is_set(key)})

    def get_config_values(self, config_class: type[PreTrainedConfig]) -> dict[str, Any]:
        """Return the keys that are also fields of `config_class`. The tokenizer determines its `vocab_size`."""
        return self.model_dump(include=set(config_class.__dataclass_fields__) - {"vocab_size"})

    def inherit_from(self, config: PreTrainedConfig) -> Self:
        """Return a copy with the architecture of `config`, for fine-tuning that model."""
        keys = self.structural & self.get_config_values(type(config)).keys()
        return self.model_copy(update={key: getattr(config, key) for key in keys})


def find_recipe_files(task: Task) -> dict[str, Traversable]:
    """Return, by name, the TOML files in the `recipes` directory of the task's package and of its ancestors'."""
    recipe_files: dict[str, Traversable] = {}
    for ancestor in reversed(type(task).__mro__):
        package = getattr(sys.modules.get(ancestor.__module__), "__package__", None)
        if package and (directory := files(package) / "recipes").is_dir():
            recipe_files |= {file.name[:-5]: file for file in directory.iterdir() if file.name.endswith(".toml")}
    return recipe_files


def load_recipe(
    task: Task,
    name_or_path: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    fine_tuning: bool = False,
) -> Recipe:
    """Return the task's default recipe, overridden by the recipe `name_or_path` and then by `settings`."""
    recipe_class, overrides = task.recipe_class, _read_named_recipe(task, name_or_path) | dict(settings or {})
    if fine_tuning and (fixed_keys := sorted(recipe_class.structural & overrides.keys())):
        raise UserError(
            f"{fixed_keys[0]!r} is fixed by the model given to --from. Drop the setting, or train a new model."
        )
    values = _read_default_recipe(task) | overrides

    def format_origin(key: object) -> str:
        return f" in {name_or_path}" if key in overrides and key not in (settings or {}) else ""

    for key in values:
        if key not in recipe_class.model_fields:
            suggestion = format_suggestion(key, recipe_class.model_fields)
            raise UserError(f"The recipe key {key!r}{format_origin(key)} is unknown. {suggestion}")
    try:
        return recipe_class.model_validate(values)
    except ValidationError as error:
        detail = error.errors()[0]
        invalid_key = next(iter(detail["loc"]), None)
        subject = f"{invalid_key} = {detail['input']!r}{format_origin(invalid_key)}" if invalid_key else "The recipe"
        reason = detail["msg"].removeprefix("Value error, ")
        raise UserError(f"{subject} is not valid: {reason[0].lower()}{reason[1:]}.") from error


def _read_default_recipe(task: Task) -> dict[str, Any]:
    file = find_recipe_files(task).get("default")
    return {} if file is None else _read_toml(file)


def _read_named_recipe(task: Task, name_or_path: str | os.PathLike[str] | None) -> dict[str, Any]:
    if name_or_path is None or name_or_path == "default":
        return {}
    name, recipe_files = os.fspath(name_or_path), find_recipe_files(task)
    if name not in recipe_files and not Path(name).is_file():
        suggestion = format_suggestion(name, recipe_files)
        raise UserError(f"{name!r} is neither a file nor one of this task's recipes. {suggestion}")
    return _read_toml(recipe_files.get(name, Path(name)))


def _read_toml(file: Traversable) -> dict[str, Any]:
    with wrap_errors(f"The recipe {file} is not valid TOML in UTF-8", tomllib.TOMLDecodeError, UnicodeDecodeError):
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
