from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from s2s_hub.data.batching import ShuffledBatches, StreamedBatches


@given(st.integers(4, 200), st.integers(1, 60), st.integers(1, 3), st.integers(0, 30))
def test_streamed_batch_rows_follow_the_previous_batch_of_their_process(row_count, batch_tokens, world_size, step):
    batches = StreamedBatches([5] * row_count, batch_tokens, world_size).iterate_from(step * world_size)
    first, second = ([next(batches).tolist() for _ in range(world_size)] for _ in range(2))
    assert second == [[(index + 1) % row_count for index in indices] for indices in first]
    assert len({index for indices in first for index in indices}) == world_size * len(first[0])


@given(st.lists(st.integers(1, 60), min_size=1, max_size=200), st.integers(1, 200), st.integers(0, 50))
def test_shuffled_batches_fit_cover_each_epoch_and_resume_at_any_step(lengths, batch_tokens, step):
    batches = ShuffledBatches(lengths, batch_tokens, seed=3)
    epoch = batches.create_epoch(1)
    assert sorted(np.concatenate(epoch)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * np.take(lengths, batch).max() <= batch_tokens for batch in epoch)
    resumed = islice(ShuffledBatches(lengths, batch_tokens, seed=3).iterate_from(step), 5)
    assert list(map(list, resumed)) == list(map(list, islice(batches.iterate_from(0), step, step + 5)))
