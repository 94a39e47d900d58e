"""Static embedding models in model2vec's format: a tokenizer, and a table whose rows are summed to embed a text."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.persistence.hub import download_snapshot
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.filesystem import read_json
from s2s_hub.vectors.word_vectors import get_vocabulary_words

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_FILE_NAMES = ("config.json", "tokenizer.json", "model.safetensors")
_VECTOR_FILE_SUFFIXES = frozenset({".txt", ".vec", ".bin", ".gz", ".zip", ".tsv", ".csv"})


@dataclass(frozen=True)
class StaticEmbeddings:
    tokenizer: Tokenizer
    table: NDArray[np.float32]
    hub_id: str | None

    def get_leading_words(self, max_count: int) -> list[str]:
        """Return the first `max_count` tokens as text. A vocabulary is roughly sorted by descending frequency."""
        token_ids = [[token_id] for token_id in range(min(max_count, len(self.table)))]
        return [word.strip() for word in self.tokenizer.decode_batch(token_ids)]

    def embed_vocabulary(self, tokenizer: PreTrainedTokenizerBase) -> NDArray[np.float32]:
        """Return a vector for each token of another `tokenizer`. Bytes and special tokens get zeros."""
        words, vectors = get_vocabulary_words(tokenizer), np.zeros((len(tokenizer), self.table.shape[1]), np.float32)
        vectors[list(words)] = self.embed_words(list(words.values()))
        return vectors

    def embed_words(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Sum the rows of each word's tokens. A `##piece` takes the row of the same piece, if there is one."""
        encodings = self.tokenizer.encode_batch([word.removeprefix("##") for word in words], add_special_tokens=False)
        vectors = np.zeros((len(words), self.table.shape[1]), np.float32)
        for vector, word, encoding in zip(vectors, words, encodings, strict=True):
            piece_id = self.tokenizer.token_to_id(word) if word.startswith("##") and word[2:].isalpha() else None
            vector[:] = self.table[encoding.ids if piece_id is None else [piece_id]].sum(0)
        return vectors


def load_static_embeddings(source: StrPath | None) -> StaticEmbeddings | None:
    """Load the model in the directory or Hub repository `source`. Return `None` if `source` names a file or nothing."""
    if not source or not (directory := resolve_static_embeddings(source)):
        return None
    with wrap_errors(f"The static embedding model {source} cannot be loaded"):
        tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        tensors = load_file(directory / "model.safetensors")
        if "embeddings" not in tensors:
            raise UserError(f"{source} is not a static embedding model: model.safetensors has no tensor `embeddings`.")
        # With vocabulary quantization, `mapping` gives each token's row, and `weights` its scale.
        table = tensors["embeddings"].astype(np.float32)[tensors.get("mapping", slice(None))]
        table = table * tensors.get("weights", np.ones(1)).astype(np.float32)[:, None]
    if table.ndim != 2 or len(table) != tokenizer.get_vocab_size() or not np.isfinite(table).all():
        raise UserError(f"{source} must have a finite vector for each of its {tokenizer.get_vocab_size():,} tokens.")
    tokenizer.no_padding()
    table[[token_id for token_id, token in tokenizer.get_added_tokens_decoder().items() if token.special]] = 0
    return StaticEmbeddings(tokenizer, table, None if Path(source).is_dir() else os.fspath(source))


def resolve_static_embeddings(source: StrPath) -> Path | None:
    """Return the local directory of `source`, which is downloaded if it is a Hub id. Return `None` for a file name.

    A mistyped path is never sent to the Hub: an id has no vector file's extension, and its owner is not a directory.
    """
    path = Path(source)
    if path.is_dir():
        return path
    if len(path.parts) != 2 or path.parent.is_dir() or path.suffix.lower() in _VECTOR_FILE_SUFFIXES:
        return None
    snapshot = download_snapshot(path.as_posix(), None, _FILE_NAMES[:1])
    config = read_json(snapshot / _FILE_NAMES[0])
    if not isinstance(config, dict) or config.get("model_type", "model2vec") != "model2vec":
        raise UserError(
            f"{source} is not a static embedding model in model2vec's format, such as minishlab/potion-base-8M."
        )
    return download_snapshot(path.as_posix(), snapshot.name, _FILE_NAMES)
