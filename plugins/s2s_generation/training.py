"""Builds the language model's tokenizer, training examples and weights."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched, chain
from typing import Any

import pyarrow as pa
from datasets import Dataset
from transformers import TokenizersBackend

from s2s_generation.recipe import GenerationRecipe
from s2s_hub import Budget, Corpus, Split, toolkit
from s2s_hub.models import IGNORE_INDEX, RecurrentLMConfig, RecurrentLMForCausalLM

_MAX_TOKENIZER_PASSAGES = 20_000
_SPAN_BATCH_SIZE = 10_000
_ENCODED_SCHEMA = pa.schema({"ids": pa.list_(pa.int32()), "length": pa.int32(), "weight": pa.int32()})


def build_tokenizer(corpus: Corpus, recipe: GenerationRecipe) -> TokenizersBackend:
    texts = toolkit.sample_rows(corpus.rows, _MAX_TOKENIZER_PASSAGES)["target"]
    merge_count = recipe.vocab_size or round(0.5 * math.sqrt(sum(map(len, texts))))  # Much longer tokens overfit.
    tokenizer = toolkit.train_lm_tokenizer(texts, recipe.units, merge_count)
    toolkit.logger.info(f"Vocabulary: {recipe.units}, {len(tokenizer):,} tokens.")
    return tokenizer


def encode_passages(corpus: Corpus, tokenizer: TokenizersBackend) -> Dataset:
    """The `ids` of a row start with one token of context, which for a passage is a line break."""
    (bos_token_id,) = tokenizer.encode("\n")
    batches = (toolkit.encode_texts(tokenizer, batch["target"]) for batch in toolkit.iter_batches(corpus.rows))
    return toolkit.concatenate_tables(_create_table([[bos_token_id, *ids] for ids in batch]) for batch in batches)


def iter_token_ids(encoded: Dataset) -> Iterator[int]:
    """Yield the tokens of the whole text, without the context token of each row."""
    return chain.from_iterable(ids[1:] for batch in toolkit.iter_batches(encoded) for ids in batch["ids"])


def build_model(
    encoded: Dataset,
    tokenizer: TokenizersBackend,
    recipe: GenerationRecipe,
    budget: Budget,
    base_model: RecurrentLMForCausalLM | None,
) -> tuple[RecurrentLMForCausalLM, GenerationRecipe]:
    if base_model is not None:
        recipe = recipe.inherit_from(base_model.config).with_defaults(learning_rate=0.001)
    recipe = recipe.resolve_defaults(sum(encoded["weight"][:]), len(tokenizer), budget)
    config = RecurrentLMConfig(
        vocab_size=len(tokenizer), bos_token_id=tokenizer.encode("\n")[0], **recipe.get_config_values(RecurrentLMConfig)
    )
    model = RecurrentLMForCausalLM(config)
    if base_model is None:
        toolkit.initialize_output_bias(model, encoded.with_format("arrow")[:]["ids"])
    else:
        model.load_state_dict(base_model.state_dict())
    model.generation_config.update(
        do_sample=True, top_k=0, temperature=recipe.temperature, max_new_tokens=recipe.max_new_tokens
    )
    return model, recipe


def split_into_spans(split: Split, tokenizer: TokenizersBackend, bos_token_id: int, span_length: int) -> Split:
    """Return the same text with one row for each `span_length` tokens, in both the corpus and its encoded form."""

    def iter_spans() -> Iterator[list[int]]:
        previous_id = bos_token_id
        for span in batched(iter_token_ids(split.encoded), span_length, strict=False):
            yield [previous_id, *span]
            previous_id = span[-1]

    def create_table(spans: Sequence[list[int]]) -> pa.Table:
        sources = tokenizer.backend_tokenizer.decode_batch([ids[:1] for ids in spans])
        targets = tokenizer.backend_tokenizer.decode_batch([ids[1:] for ids in spans])
        return _create_table(spans).append_column("source", [sources]).append_column("target", [targets])

    rows = toolkit.concatenate_tables(map(create_table, batched(iter_spans(), _SPAN_BATCH_SIZE, strict=False)))
    corpus = replace(split.corpus, rows=rows.select_columns(["source", "target"]), unit="span")
    return Split(corpus, rows.select_columns(_ENCODED_SCHEMA.names), corpus.rows["source"])


def collate_spans(batch: Mapping[str, list[Any]], tokenizer: TokenizersBackend) -> dict[str, Any]:
    return {
        "input_ids": toolkit.pad_to_tensor([ids[:-1] for ids in batch["ids"]], tokenizer.pad_token_id),
        "next_ids": toolkit.pad_to_tensor([ids[1:] for ids in batch["ids"]], IGNORE_INDEX),
    }


def _create_table(rows: Sequence[list[int]]) -> pa.Table:
    lengths = [len(ids) - 1 for ids in rows]
    return pa.table([list(rows), lengths, lengths], schema=_ENCODED_SCHEMA)
