"""Merges concurrent requests into batches."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from s2s_hub.tasks.types import Prediction

type Results = list[list[Prediction]]

_MAX_BATCH_INPUTS = 1024
_MAX_CONCURRENT_BATCHES = 2
"""One batch decodes while the other is in Python code, which would otherwise leave the cores idle."""


class QueueFullError(Exception):
    pass


@dataclass(eq=False)
class _Request:
    inputs: Sequence[Any]
    parameters: Mapping[str, Any]
    future: asyncio.Future[Results] = field(default_factory=asyncio.Future)


class RequestBatcher:
    """Runs batches in worker threads. The requests that arrive while all are busy form the next batch.

    Only requests with equal parameters share a batch. All methods must be called from one event loop.
    """

    def __init__(self, predict: Callable[..., Results], max_queued_inputs: int) -> None:
        self._predict, self._max_queued_inputs = predict, max_queued_inputs
        self._queue: deque[_Request] = deque()
        self._queued_input_count = 0
        self._workers: list[asyncio.Task[None]] = []

    async def predict(self, inputs: Sequence[Any], parameters: Mapping[str, Any]) -> Results:
        if self._queued_input_count + len(inputs) > self._max_queued_inputs:
            raise QueueFullError
        request = _Request(inputs, parameters)
        self._queue.append(request)
        self._queued_input_count += len(inputs)
        self._workers = [worker for worker in self._workers if not worker.done()]
        if len(self._workers) < _MAX_CONCURRENT_BATCHES:
            self._workers.append(asyncio.create_task(self._drain_queue()))
        return await request.future

    async def _drain_queue(self) -> None:
        while self._queue:
            await self._run_batch(self._pop_batch())

    def _pop_batch(self) -> list[_Request]:
        first = self._queue.popleft()
        batch, input_count = [first], len(first.inputs)
        if "seed" not in first.parameters:  # A seeded sample depends on the other inputs of its batch.
            remaining: deque[_Request] = deque()
            for request in self._queue:
                if request.parameters == first.parameters and input_count + len(request.inputs) <= _MAX_BATCH_INPUTS:
                    batch.append(request)
                    input_count += len(request.inputs)
                else:
                    remaining.append(request)
            self._queue = remaining
        self._queued_input_count -= input_count
        return batch

    async def _run_batch(self, batch: list[_Request]) -> None:
        inputs = [value for request in batch for value in request.inputs]
        try:
            results = iter(await asyncio.to_thread(self._predict, inputs, **batch[0].parameters))
        except Exception as error:
            if len(batch) > 1:  # Bisect, so that an error reaches only the request that caused it.
                await self._run_batch(batch[: len(batch) // 2])
                await self._run_batch(batch[len(batch) // 2 :])
            elif not batch[0].future.cancelled():
                batch[0].future.set_exception(error)
            return
        for request in batch:
            request_results = list(islice(results, len(request.inputs)))
            if not request.future.cancelled():
                request.future.set_result(request_results)
