"""The training hooks of `TextTask`: build the tokenizer, encode the pairs and initialize the model."""

from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa
from datasets import Dataset

from s2s_hub.data.arrow import concatenate_tables, iter_batches, read_numeric_column, sample_rows
from s2s_hub.models import IGNORE_INDEX, PairTokenizer, RecurrentSeq2SeqModel
from s2s_hub.tasks.types import Budget, Corpus
from s2s_hub.text.embedding_initialization import initialize_from_alignments
from s2s_hub.text.initialization import initialize_decoder
from s2s_hub.text.recipe import TextRecipe
from s2s_hub.tokenization.encoding import encode_texts, pad_to_tensor
from s2s_hub.tokenization.training import TOKENIZER_SAMPLE_SIZE, train_tokenizer
from s2s_hub.utils.logging import logger, track_progress

_MAX_ALIGNMENT_ROWS, _MAX_ALIGNMENT_ELEMENTS = 60_000, 150_000_000
_TOKEN_IDS = pa.list_(pa.int32())
_ENCODED_SCHEMA = pa.schema({"input_ids": _TOKEN_IDS, "labels": _TOKEN_IDS, "length": pa.int32(), "weight": pa.int32()})


def build_tokenizer(corpus: Corpus, recipe: TextRecipe) -> PairTokenizer:
    settings = (recipe.source_units, recipe.target_units, recipe.vocab_size, recipe.copying or recipe.shared_vocab)
    rows = sample_rows(corpus.rows, TOKENIZER_SAMPLE_SIZE)
    tokenizer = train_tokenizer(rows["source"], rows["target"], *settings)
    source, target = tokenizer.init_kwargs["source_units"], tokenizer.init_kwargs["target_units"]
    if _has_shared_vocabulary(tokenizer):
        logger.info(f"Vocabulary: {target}, {len(tokenizer):,} tokens for both sides.")
    else:
        logger.info(f"Vocabulary: {source} in ({len(tokenizer.source):,} tokens), {target} out ({len(tokenizer):,}).")
    return tokenizer


def encode_pairs(corpus: Corpus, tokenizer: PairTokenizer, format_sources: Callable[[list[Any]], list[str]]) -> Dataset:
    def encode_batch(rows: dict[str, list[Any]]) -> pa.Table:
        sources = encode_texts(tokenizer.source, format_sources(rows["source"]))
        targets = encode_texts(tokenizer, rows["target"])
        weights = list(map(len, targets))
        return pa.table(
            [sources, targets, list(map(max, map(len, sources), weights, strict=True)), weights], schema=_ENCODED_SCHEMA
        )

    return concatenate_tables(
        track_progress(map(encode_batch, iter_batches(corpus.rows)), "Tokenizing", len(corpus.rows))
    )


def collate_pairs(batch: Mapping[str, list[Any]], tokenizer: PairTokenizer) -> dict[str, Any]:
    input_ids = pad_to_tensor(batch["input_ids"], tokenizer.pad_token_id)
    return {"input_ids": input_ids, "labels": pad_to_tensor(batch["labels"], IGNORE_INDEX), "loss_only": True}


def build_model[RecipeT: TextRecipe](
    model_class: type[RecurrentSeq2SeqModel],
    encoded: Dataset,
    tokenizer: PairTokenizer,
    recipe: RecipeT,
    budget: Budget,
    base_model: RecurrentSeq2SeqModel | None,
    task_options: dict[str, Any],
) -> tuple[RecurrentSeq2SeqModel, RecipeT]:
    token_count, target_count = (int(read_numeric_column(encoded, column).sum()) for column in ("length", "weight"))
    recipe = recipe if base_model is None else recipe.inherit_from(base_model.config)
    recipe = recipe.resolve_defaults(token_count, len(tokenizer), budget, target_count / token_count)
    config = model_class.config_class(
        vocab_size=len(tokenizer),
        source_vocab_size=None if _has_shared_vocabulary(tokenizer) else len(tokenizer.source),
        task_options=task_options,
        **recipe.get_config_values(model_class.config_class),
    )
    model = model_class(config)
    initialize_decoder(model, tokenizer, encoded.with_format("arrow")[:]["labels"], recipe, base_model)
    if (
        recipe.counted_start
        and base_model is None
        and len(tokenizer) * len(tokenizer.source) <= _MAX_ALIGNMENT_ELEMENTS
    ):
        rows = sample_rows(encoded.select_columns(["input_ids", "labels"]), _MAX_ALIGNMENT_ROWS)
        initialize_from_alignments(model, rows["input_ids"], rows["labels"])
    return model, recipe


def _has_shared_vocabulary(tokenizer: PairTokenizer) -> bool:
    return bool(tokenizer.get_vocab() == tokenizer.source.get_vocab())
