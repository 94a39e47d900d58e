"""The `train` function. It validates its arguments before it imports torch, so that a mistake fails quickly."""

import gc
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from s2s_hub.data.options import DataOptions
from s2s_hub.errors import UserError
from s2s_hub.persistence.loading import LoadedModel, load_model
from s2s_hub.persistence.output_directory import lock_output_directory
from s2s_hub.tasks import registry
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.recipe import Recipe, load_recipe
from s2s_hub.tasks.types import Data, StrPath
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.distributed import DistributedContext
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from s2s_hub.training import run
    from s2s_hub.training.callbacks import TrainerCallback
    from s2s_hub.training.results import TrainingResult
    from s2s_hub.vectors import initialization as vector_initialization
else:
    vector_initialization = lazy_import("s2s_hub.vectors.initialization")
    run = lazy_import("s2s_hub.training.run")


def train(
    task: str,
    train: Data | None = None,
    *,
    output: StrPath,
    train_target: StrPath | None = None,
    valid: Data | None = None,
    valid_target: StrPath | None = None,
    dataset: StrPath | None = None,
    dataset_config: str | None = None,
    split: str | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    header_row: int | None = None,
    encoding: str = "utf-8",
    images: StrPath | None = None,
    recipe: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    from_model: StrPath | None = None,
    max_minutes: float | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    resume: bool = False,
    callbacks: Sequence[TrainerCallback] = (),
    started: float | None = None,
) -> TrainingResult:
    """Train a model and save it in `output`. The arguments are those of `s2s-hub train`.

    `train` and `valid` are paths, data sets, DataFrames, or lists of pairs or of dicts.
    `settings` is `--set` and `from_model` is `--from`. `max_minutes` counts from `started`, a value of
    `time.monotonic()`, or else from this call. `callbacks` observe the run in the main process.
    """
    start_time = time.monotonic() if started is None else started
    for option, value in (("--max-minutes", max_minutes), ("--max-steps", max_steps)):
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"{option} must be above 0, not {value}.")
    if not 0 <= seed < 2**32:
        raise UserError(f"--seed must be from 0 to {2**32 - 1}, not {seed}.")
    if valid is None and valid_target is not None:
        raise UserError("--valid-target requires --valid.")
    read_options = (source_column, target_column, encoding, images)
    train_data = DataOptions("train", train, train_target, *read_options, dataset, dataset_config, split, header_row)
    valid_data = (
        None if valid is None else DataOptions("valid", valid, valid_target, *read_options, header_row=header_row)
    )
    distributed, output_directory = DistributedContext(), Path(output)
    with ExitStack() as stack:
        if distributed.is_main_process:
            stack.enter_context(lock_output_directory(output_directory, overwrite, resume))
        resume_collection = stack.enter_context(_pause_garbage_collection())
        loaded_task = registry.load_task(task)
        train_data.validate_for_task(loaded_task)
        loaded_recipe = load_recipe(loaded_task, recipe, settings, from_model is not None)
        if loaded_recipe.vectors:
            vector_initialization.check_vectors_source(loaded_recipe.vectors)
        args = TrainingArguments(
            task=loaded_task,
            recipe=loaded_recipe,
            user_settings=_get_user_settings(loaded_task, loaded_recipe, settings or {}),
            train_data=train_data,
            valid_data=valid_data,
            base_model=None if from_model is None else _load_base_model(from_model, loaded_task),
            base_model_id=None if from_model is None or Path(from_model).exists() else str(from_model).split("@")[0],
            output_directory=output_directory,
            device=device,
            seed=seed,
            max_steps=max_steps,
            max_minutes=max_minutes,
            start_time=start_time,
            overwrite=overwrite,
            resume=resume,
        )
        run_training = run.run_training  # The last of the slow imports.
        resume_collection()
        return run_training(args, distributed, callbacks)


@contextmanager
def _pause_garbage_collection() -> Iterator[Callable[[], None]]:
    """Yield a function that resumes collection, except for the objects that exist by then.

    Scanning the long-lived objects of torch and transformers takes a tenth of the time of importing them.
    """
    was_enabled = gc.isenabled()

    def resume_collection() -> None:
        if was_enabled:
            gc.freeze()
            gc.enable()

    gc.disable()
    try:
        yield resume_collection
    finally:
        if was_enabled:
            gc.unfreeze()
            gc.enable()


def _get_user_settings(task: Task, recipe: Recipe, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of `settings`, and those that a named recipe adds to the task's default recipe or changes."""
    defaults = load_recipe(task).model_dump(mode="json", exclude_unset=True)
    values = recipe.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    return {key: value for key, value in values.items() if key in settings or value != defaults.get(key)}


def _load_base_model(name: StrPath, task: Task) -> LoadedModel:
    base_model = load_model(name)
    base_task = base_model.task
    if (base_task.input_kind, base_task.output_kind) != (task.input_kind, task.output_kind):
        raise UserError(f"{name} is a {base_task.name} model, whose inputs or outputs do not suit {task.name}.")
    # Two tasks have the same kind of model if they inherit `load` from a common class.
    common_classes = set(type(task).__mro__) & set(type(base_task).__mro__) - set(Task.__mro__)
    if not any("load" in vars(common_class) for common_class in common_classes):
        raise UserError(f"{name} is a {base_task.name} model, whose architecture the task {task.name} cannot train.")
    return base_model
