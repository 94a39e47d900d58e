"""Collective operations for data-parallel training. Each is a no-op when `world_size` is 1."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from s2s_hub.errors import UserError, summarize_error
from s2s_hub.utils.hardware import select_device
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.logging import logger

if TYPE_CHECKING:
    import accelerate
    import torch
else:
    accelerate = lazy_import("accelerate")
    torch = lazy_import("torch")


class DistributedContext:
    """Only the main process writes files. Values that could differ between processes, such as the time, are its own."""

    device: torch.device

    def __init__(self) -> None:
        """Read the variables that torchrun sets. This does not import torch."""
        self.rank, self.world_size = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
        self.is_main_process = self.rank == 0

    def initialize(self, device_name: str | None) -> None:
        """Select this process's device, and join the process group."""
        self.device = select_device(device_name)
        if self.world_size > 1:
            state = accelerate.PartialState(cpu=self.device.type != "cuda")
            self.device = state.device if self.device.type == "cuda" else torch.device("cpu")
        if not self.is_main_process:
            logger.setLevel(logging.ERROR)

    def broadcast_object[T](self, value: T) -> T:
        """Return the main process's `value`."""
        with _wrap_collective_errors():
            return accelerate.utils.broadcast_object_list([value])[0] if self.world_size > 1 else value

    def all_gather_object[T](self, value: T) -> list[T]:
        with _wrap_collective_errors():
            return accelerate.utils.gather_object([value]) if self.world_size > 1 else [value]

    def get_time(self) -> float:
        """Return the main process's `time.monotonic()`."""
        if self.world_size == 1:
            return time.monotonic()
        with _wrap_collective_errors():
            now = torch.tensor([time.monotonic()], dtype=torch.float64, device=self.device)
            return float(accelerate.utils.broadcast(now))

    def all_reduce_gradients(self, parameters: Sequence[torch.Tensor], scalars: list[float]) -> list[float]:
        """Average the gradients of `parameters` in place and return the means of `scalars`, in one message."""
        if self.world_size == 1:
            return scalars
        gradients = [torch.zeros_like(tensor) if tensor.grad is None else tensor.grad for tensor in parameters]
        flat = torch.cat([*(gradient.flatten() for gradient in gradients), gradients[0].new_tensor(scalars)])
        with _wrap_collective_errors():
            flat = accelerate.utils.reduce(flat, "sum") / self.world_size
        *mean_gradients, mean_scalars = flat.split([*(parameter.numel() for parameter in parameters), len(scalars)])
        for parameter, gradient in zip(parameters, mean_gradients, strict=True):
            parameter.grad = gradient.view_as(parameter)
        return mean_scalars.tolist()

    def broadcast_parameters(self, parameters: Sequence[torch.Tensor]) -> None:
        """Overwrite `parameters` with the main process's values."""
        if self.world_size > 1:
            with _wrap_collective_errors():
                accelerate.utils.broadcast([parameter.data for parameter in parameters])


@contextmanager
def _wrap_collective_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = summarize_error(error).rpartition("] ")[2]
        raise UserError(f"Another process of this run has stopped ({cause}). To continue, pass --resume.") from error
