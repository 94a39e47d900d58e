"""Encodes texts as token ids, and pads token ids into arrays."""

import re
from collections.abc import Sequence
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from s2s_hub.errors import UserError
from s2s_hub.utils.formatting import quote_text
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.limits import MAX_INPUT_CHARACTERS, MAX_SEQUENCE_TOKENS

if TYPE_CHECKING:
    import torch
    from transformers import TokenizersBackend
else:
    torch = lazy_import("torch")

_ENCODING_BATCH_SIZE = 10_000
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_texts(texts: Sequence[object]) -> None:
    for text in texts:
        if not isinstance(text, str):
            raise UserError(f"This model takes text, and was given {type(text).__name__} {quote_text(str(text))}.")
        if len(text) > MAX_INPUT_CHARACTERS:
            raise UserError(
                f"{quote_text(text, 30)} has over {MAX_INPUT_CHARACTERS:,} characters. Break it into lines."
            )
        if _SURROGATE.search(text):
            raise UserError(f"{quote_text(text, 30)} holds bytes that are not text. Check its encoding.")


def encode_bounded(tokenizer: TokenizersBackend, texts: Sequence[str]) -> list[list[int]]:
    """`encode_texts` for user input: it raises `UserError` for a non-text or an input over the length limits."""
    check_texts(texts)
    encoded = encode_texts(tokenizer, texts)
    for text, ids in zip(texts, encoded, strict=True):
        if len(ids) > MAX_SEQUENCE_TOKENS:
            raise UserError(f"{quote_text(text, 30)} has over {MAX_SEQUENCE_TOKENS:,} tokens. Break it into lines.")
    return encoded


def encode_texts(tokenizer: TokenizersBackend, texts: Sequence[str]) -> list[list[int]]:
    """Return `tokenizer(texts).input_ids`, several times faster. For a `PairTokenizer` it encodes targets."""
    backend = tokenizer.backend_tokenizer
    if backend.padding or backend.truncation:  # The backend keeps the options of the user's last call.
        backend.no_padding()
        backend.no_truncation()
    if not backend.encode_special_tokens:  # Pickling a tokenizer resets this flag.
        backend.encode_special_tokens = True
    return [
        encoding.ids
        for chunk in batched(texts, _ENCODING_BATCH_SIZE, strict=False)
        for encoding in backend.encode_batch_fast(list(chunk))
    ]


def pad_to_tensor(rows: Sequence[Sequence[int]], padding_value: int) -> torch.Tensor:
    return torch.from_numpy(pad_to_array(rows, padding_value))


def pad_to_array(rows: Sequence[Sequence[int]], padding_value: int) -> NDArray[np.int64]:
    array = np.full((len(rows), max(map(len, rows))), padding_value, dtype=np.int64)
    for padded_row, row in zip(array, rows, strict=True):
        padded_row[: len(row)] = row
    return array
