import asyncio

import pytest

from s2s_hub import UserError
from s2s_hub.serving.batching import QueueFullError, RequestBatcher


def run_requests(requests, max_queued_inputs=100):
    """Submit all requests at once. Return their results or errors, and the batches that the model received."""
    batches = []

    def predict(inputs, **parameters):
        batches.append(inputs)
        if "bad" in inputs:
            raise UserError("Invalid input.")
        return [f"{value}{parameters.get('suffix', '')}" for value in inputs]

    async def gather_results():
        batcher = RequestBatcher(predict, max_queued_inputs)
        return await asyncio.gather(*(batcher.predict(*request) for request in requests), return_exceptions=True)

    return asyncio.run(gather_results()), batches


def test_requests_with_equal_parameters_share_a_batch():
    results, batches = run_requests([(["a", "b"], {}), (["c"], {"suffix": "!"}), ([], {}), (["d"], {})])
    assert results == [["a", "b"], ["c!"], [], ["d"]]
    assert sorted(batches) == [["a", "b", "d"], ["c"]]


def test_seeded_requests_run_separately():
    assert sorted(run_requests([(["a"], {"seed": 1}), (["b"], {"seed": 1})])[1]) == [["a"], ["b"]]


@pytest.mark.parametrize("bad_index", range(3))
def test_error_reaches_only_the_request_that_caused_it(bad_index):
    results, _ = run_requests([(["bad" if index == bad_index else "good"], {}) for index in range(3)])
    assert isinstance(results.pop(bad_index), UserError)
    assert results == [["good"], ["good"]]


def test_request_beyond_the_queue_limit_is_refused():
    results, _ = run_requests([(["a", "b"], {}), (["c", "d"], {}), (["e"], {})], max_queued_inputs=3)
    assert (results[0], type(results[1]), results[2]) == (["a", "b"], QueueFullError, ["e"])
