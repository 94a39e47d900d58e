"""Streams the partial outputs of a search. Unlike a transformers streamer, it works with beams."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from torch import Tensor
from transformers import LogitsProcessor, LogitsProcessorList, TokenizersBackend


class _ProgressLogitsProcessor(LogitsProcessor):
    def __init__(self, callback: Callable[[list[int]], None]) -> None:
        self.callback = callback

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        self.callback(input_ids[0].tolist())  # The beams of one source are sorted, best first.
        return scores


def stream_partial_outputs[T](
    generate: Callable[[LogitsProcessorList], T], tokenizer: TokenizersBackend
) -> Iterator[str | T]:
    """Yield the best hypothesis at each step, then the result of `generate`.

    `generate` runs in another thread, and must pass its argument to the model as `logits_processor`.
    """
    steps: SimpleQueue[list[int] | None] = SimpleQueue()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(generate, LogitsProcessorList([_ProgressLogitsProcessor(steps.put)]))
        result.add_done_callback(lambda _: steps.put(None))
        for token_ids in iter(steps.get, None):
            # U+FFFD is an incomplete UTF-8 sequence.
            if partial_output := tokenizer.decode(token_ids, skip_special_tokens=True).rstrip("\ufffd"):
                yield partial_output
    yield result.result()
