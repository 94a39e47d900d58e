"""Checkpoints on disk: a model directory that is written once, and one state file that each save replaces.

The state file holds tensors as safetensors and all else as JSON in its header, so nothing is unpickled.
"""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate.utils import send_to_device
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from transformers import PreTrainedModel

from s2s_hub.errors import UserError, summarize_error
from s2s_hub.persistence.layout import CHECKPOINT_DIRECTORY
from s2s_hub.persistence.loading import load_model, save_model
from s2s_hub.persistence.output_directory import get_staging_directory
from s2s_hub.tasks.recipe import Recipe
from s2s_hub.tasks.types import Processor
from s2s_hub.training.arguments import TrainingArguments
from s2s_hub.training.distributed import DistributedContext
from s2s_hub.training.lr_scheduler import Schedule
from s2s_hub.training.trainer_state import FORMAT_VERSION, Checkpoint, TrainerState
from s2s_hub.utils.filesystem import sync_file
from s2s_hub.utils.logging import logger

SAVE_INTERVAL_SECONDS = 15.0
MAX_TIME_FRACTION = 0.025  # A large model or a slow disk lengthens the interval.
_STATE_NAME = "state.safetensors"


class ResumedRun(NamedTuple):
    model: PreTrainedModel
    processor: Processor
    recipe: Recipe
    checkpoint: Checkpoint


class CheckpointManager:
    """Loads, saves and removes a run's checkpoint. Only the main process accesses the output directory."""

    def __init__(self, args: TrainingArguments, distributed: DistributedContext) -> None:
        self.args, self.distributed = args, distributed
        self.directory = args.output_directory / CHECKPOINT_DIRECTORY
        self.staging_directory = get_staging_directory(args.output_directory) / "checkpoint"
        if self.directory.exists() and not (self.directory / _STATE_NAME).exists():
            raise UserError(f"{self.directory} is not an s2s-hub checkpoint. Move it, or choose another --output.")
        self.has_model_files = False
        self.total_seconds = 0.0
        self.reset_timer()

    def reset_timer(self) -> None:
        self.next_save_time = time.monotonic() + SAVE_INTERVAL_SECONDS

    def is_save_due(self) -> bool:
        return self.distributed.is_main_process and time.monotonic() >= self.next_save_time

    def load(self) -> ResumedRun | None:
        """The main process broadcasts the files, so the machines need no shared file system."""
        distributed = self.distributed
        if not distributed.broadcast_object(self.directory.is_dir()):
            return None
        self.has_model_files = True
        if distributed.world_size == 1:
            return _load_checkpoint(self.directory, self.args.start_time)
        paths = self.directory.iterdir() if distributed.is_main_process else ()
        with tempfile.TemporaryDirectory() as directory:
            for name, content in distributed.broadcast_object({path.name: path.read_bytes() for path in paths}).items():
                Path(directory, name).write_bytes(content)
            return _load_checkpoint(Path(directory), self.args.start_time)

    def save(self, checkpoint: Checkpoint, model: PreTrainedModel, processor: Processor) -> None:
        """Replace the checkpoint atomically. A failure is logged, and the previous checkpoint stays."""
        if not self.distributed.is_main_process:
            return
        start_time, staging_directory = time.monotonic(), self.staging_directory
        tensors: dict[str, Tensor] = {}
        header = json.dumps(_extract_tensors(checkpoint.to_dict(), tensors))
        try:
            staging_directory.mkdir()
            if not self.has_model_files:
                save_model(model, processor, staging_directory)
            save_file(tensors, staging_directory / _STATE_NAME, {"state": header})
            for path in staging_directory.iterdir():
                sync_file(path)
            if self.has_model_files:
                os.replace(staging_directory / _STATE_NAME, self.directory / _STATE_NAME)
            else:
                self.remove()
                self.directory.parent.mkdir(exist_ok=True)
                staging_directory.rename(self.directory)
            self.has_model_files = True
        except Exception as error:  # safetensors and tokenizers raise their own types for a full disk.
            logger.warning(
                "No checkpoint could be written (%s). Training continues; free some disk space.", summarize_error(error)
            )
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
        seconds = time.monotonic() - start_time
        self.total_seconds += seconds
        self.next_save_time = start_time + max(SAVE_INTERVAL_SECONDS, seconds / MAX_TIME_FRACTION)

    def remove(self) -> None:
        if self.distributed.is_main_process and self.directory.is_dir():
            # The rename is atomic, so a crash never leaves a partial checkpoint.
            shutil.rmtree(self.directory.rename(self.staging_directory.with_name("removed")))


def capture_checkpoint(
    state: TrainerState,
    model: PreTrainedModel,
    optimizer: torch.optim.Optimizer,
    schedule: Schedule,
    distributed: DistributedContext,
) -> Checkpoint:
    """Every process must call it, since it gathers their states."""
    rng_states, persistent_names = [torch.get_rng_state()], model.state_dict().keys()
    if distributed.device.type == "cuda":
        rng_states.append(torch.cuda.get_rng_state(distributed.device))
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    buffers = {name: buffer for name, buffer in model.named_buffers() if name not in persistent_names}
    return Checkpoint(
        state=state,
        weights=weights,
        optimizer_state={name: optimizer.state.get(weight, {}) for name, weight in weights.items()},
        schedule_state=schedule.state_dict(),
        rng_states=distributed.all_gather_object(rng_states),
        buffers=distributed.all_gather_object(buffers),
    )


def restore_checkpoint(
    checkpoint: Checkpoint,
    model: PreTrainedModel,
    optimizer: torch.optim.Optimizer,
    schedule: Schedule,
    distributed: DistributedContext,
) -> None:
    """Restore all but the weights, which `CheckpointManager.load` has already set."""
    device, rank = distributed.device, distributed.rank
    for name, optimizer_state in checkpoint.optimizer_state.items():
        optimizer.state[model.get_parameter(name)] = send_to_device(optimizer_state, device)
    for name, buffer in checkpoint.buffers[rank].items():
        module_name, _, attribute = name.rpartition(".")
        setattr(model.get_submodule(module_name), attribute, buffer.to(device))
    schedule.load_state_dict(checkpoint.schedule_state)
    cpu_rng_state, *cuda_rng_states = checkpoint.rng_states[rank]
    torch.set_rng_state(cpu_rng_state)
    if cuda_rng_states and device.type == "cuda":
        torch.cuda.set_rng_state(cuda_rng_states[0], device)


def _load_checkpoint(directory: Path, start_time: float) -> ResumedRun:
    try:
        with safe_open(directory / _STATE_NAME, "pt") as file:
            values = json.loads(
                file.metadata()["state"],
                object_hook=lambda node: file.get_tensor(node["$"]).clone() if node.keys() == {"$"} else node,
            )
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"The checkpoint is damaged ({summarize_error(error)}). Restart with --overwrite.") from error
    if values["format_version"] > FORMAT_VERSION:
        raise UserError("The checkpoint was written by a newer s2s-hub. Upgrade, or restart with --overwrite.")
    checkpoint = Checkpoint.from_dict(values, start_time)
    task, model, processor, _ = load_model(directory)
    for name, parameter in model.named_parameters():
        # A memory-mapped tensor has another alignment than a new one, which can change the rounding.
        parameter.data = checkpoint.weights.get(name, parameter.data).clone()
        parameter.requires_grad_(name in checkpoint.weights)
    return ResumedRun(model, processor, task.recipe_class.model_validate(checkpoint.state.recipe), checkpoint)


def _extract_tensors(value: Any, tensors: dict[str, Tensor]) -> Any:
    """Move each tensor in `value` into `tensors`, and return `value` with `{"$": key}` in its position."""
    if isinstance(value, Tensor):
        tensors[key := str(len(tensors))] = value.detach().cpu().contiguous()
        return {"$": key}
    if isinstance(value, Mapping):
        return {key: _extract_tensors(item, tensors) for key, item in value.items()}
    return [_extract_tensors(item, tensors) for item in value] if isinstance(value, list | tuple) else value
