"""The fingerprint of a run: the values that must be unchanged for `--resume`."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NoReturn

from s2s_hub.data.arrow import iter_batches
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import Corpus
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.distributed import DistributedContext

type RunFingerprint = dict[str, Any]
"""Its keys are saved in checkpoints and shown in error messages."""

TASK_KEY = "the task"
_SETTING_PREFIX = "--set "
_ROW_NUMBER_COLUMNS = {"row_number", "place"}  # Released plugins use the second name.


def compute_fingerprint(
    args: TrainingArguments, distributed: DistributedContext, corpus: Corpus, valid: Corpus | None
) -> RunFingerprint:
    """Also check that all processes have the same one."""
    fingerprint = {
        TASK_KEY: args.task.name,
        "the training data": compute_corpus_checksum(corpus),
        "the validation data": valid and compute_corpus_checksum(valid),
        "the number of processes": distributed.world_size,
        "--from": args.base_model and args.base_model.directory.resolve().name,
        "--seed": args.seed,
        "--max-steps": args.max_steps,
        "--max-minutes": args.max_minutes,
        # Defaults are excluded: they may change between releases, and a checkpoint has its own resolved recipe.
        **{_SETTING_PREFIX + key: value for key, value in args.user_settings.items()},
    }
    for other in distributed.all_gather_object(fingerprint):
        if keys := _find_differing_keys(fingerprint, other):
            raise UserError(f"The processes disagree on {keys[0]}. Give each the same command and files.")
    return fingerprint


def compute_corpus_checksum(corpus: Corpus) -> str:
    """Hash the examples, their order and the column names, but not the file's name or layout."""
    digest = hashlib.sha256()
    for batch in iter_batches(corpus.rows.remove_columns(list(_ROW_NUMBER_COLUMNS & set(corpus.rows.column_names)))):
        digest.update(json.dumps(batch, sort_keys=True, default=str).encode())
    return f"{len(corpus.rows):,} rows with the checksum {digest.hexdigest()[:12]}"


def find_changes(
    saved: RunFingerprint, saved_recipe: Mapping[str, Any], current: RunFingerprint, args: TrainingArguments
) -> list[str]:
    """Describe each difference. A setting that only one command gives is compared with the other's value in effect."""
    current_recipe = args.recipe.model_dump(mode="json", exclude_unset=True)
    setting_keys = {
        key: key.removeprefix(_SETTING_PREFIX) for key in saved | current if key.startswith(_SETTING_PREFIX)
    }
    saved = {key: saved_recipe.get(name) for key, name in setting_keys.items()} | saved
    current = {key: current_recipe.get(name) for key, name in setting_keys.items()} | current
    return [
        f"{key} was {_format_value(saved.get(key))} and is now {_format_value(current.get(key))}"
        for key in _find_differing_keys(saved, current)
    ]


def refuse_changes(changes: list[str]) -> NoReturn:
    raise UserError(f"This command differs from the run to resume: {'; '.join(changes)}. Undo that, or drop --resume.")


def _format_value(value: Any) -> str:
    return "not given" if value is None else str(value)


def _find_differing_keys(first: RunFingerprint, second: RunFingerprint) -> list[str]:
    return [key for key in first | second if first.get(key) != second.get(key)]
