"""Batches of examples of similar length, limited by a token count."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.intp]


def create_length_batches(lengths: ArrayLike, batch_tokens: int, max_rows: int | None = None) -> list[Indices]:
    """Sort indices by length, and split them so that each padded batch fits. A longer example is a batch alone."""
    order = np.argsort(lengths, kind="stable")
    boundaries, row_count = [], 0
    for position, length in enumerate(np.asarray(lengths)[order].tolist()):
        if row_count and ((row_count + 1) * length > batch_tokens or row_count == max_rows):
            boundaries.append(position)
            row_count = 0
        row_count += 1
    return np.split(order, boundaries) if len(order) else []


class ShuffledBatches:
    """An infinite sequence of training batches, determined by the seed and the step alone."""

    def __init__(self, lengths: ArrayLike, batch_tokens: int, seed: int) -> None:
        self.lengths, self.batch_tokens, self.seed = np.asarray(lengths), batch_tokens, seed
        self.batches_per_epoch = len(create_length_batches(self.lengths, batch_tokens))

    def create_epoch(self, epoch: int) -> list[Indices]:
        rng = np.random.default_rng([self.seed, epoch])
        shuffled = rng.permutation(len(self.lengths))
        batches = create_length_batches(self.lengths[shuffled], self.batch_tokens)
        return [shuffled[batches[index]] for index in rng.permutation(len(batches))]

    def iterate_from(self, step: int) -> Iterator[Indices]:
        first_epoch, offset = divmod(step, self.batches_per_epoch)
        for epoch in count(first_epoch):
            yield from self.create_epoch(epoch)[offset if epoch == first_epoch else 0 :]


class StreamedBatches:
    """Splits ordered examples into streams: row i of a batch is the example after row i of the previous batch.

    Processes take batches in rotation, and each has its own streams.
    """

    def __init__(self, lengths: ArrayLike, batch_tokens: int, world_size: int) -> None:
        self.example_count, self.world_size = np.size(lengths), world_size
        batch_size = max(1, min(round(batch_tokens / np.asarray(lengths).max()), self.example_count // world_size))
        offsets = np.linspace(0, self.example_count, world_size * batch_size, endpoint=False, dtype=np.intp)
        self.offsets = offsets.reshape(world_size, batch_size)
        self.batches_per_epoch = math.ceil(self.example_count / batch_size)

    def iterate_from(self, step: int) -> Iterator[Indices]:
        for index in count(step):
            yield (self.offsets[index % self.world_size] + index // self.world_size) % self.example_count
