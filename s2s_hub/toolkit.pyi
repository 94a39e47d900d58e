from .backends.base import Backend, get_backend
from .backends.exported_tokenizer import ExportedTokenizer
from .backends.image_loading import read_image
from .backends.onnx_runtime import OnnxBackend
from .backends.pytorch import SeededSampling, check_generation_options
from .data.arrow import collect_rows, concatenate_tables, create_dataset, iter_batches, sample_rows
from .data.batching import create_length_batches
from .data.columns import describe_columns, select_column, select_source_column
from .data.pairs import read_pairs
from .data.readers.formats import DataFormat, detect_format, get_source_name, get_source_path, read_source_lines
from .data.readers.lines import get_extension, read_lines
from .data.readers.records import Records, stream_records
from .data.readers.table import Row, Table
from .data.skipped_rows import SkippedRows
from .data.splitting import hold_out_by_source, select_corpus_rows, select_split_rows
from .data.tables import read_table
from .data.writers.output import format_delimited_cell
from .decoding.attention_maps import align_texts, compute_attention_weights
from .decoding.generator import SequenceGenerator, find_unknown_characters
from .decoding.log_likelihood import encode_source, score_targets
from .errors import format_suggestion, summarize_error, wrap_errors
from .evaluation.metrics import UNSPACED_SCRIPT_PATTERN, Bleu, transpose_references
from .exporters.model_graphs import export_classifier, export_image_features, export_image_search
from .inference.lookup_files import load_lookup_table
from .persistence.loading import check_tokenizer_matches
from .tasks.hyperparameters import (
    estimate_token_budget,
    select_batch_and_steps,
    select_dropout,
    select_hidden_size,
    select_learning_rate,
    select_weight_decay,
)
from .tasks.lookup import LookupTable
from .text.embedding_initialization import count_alignments
from .text.initialization import initialize_decoder, initialize_output_bias
from .text.recipe import DecoderRecipe
from .text.segmentation import Segments, join_predictions, split_by_pattern
from .text.transduction_recipe import TransductionRecipe
from .text.transduction_task import TransductionTask
from .tokenization.encoding import check_texts, encode_bounded, encode_texts, pad_to_array, pad_to_tensor
from .tokenization.punctuation import attach_punctuation, has_detached_punctuation
from .tokenization.training import (
    TOKENIZER_SAMPLE_SIZE,
    train_lm_tokenizer,
    train_source_tokenizer,
    train_target_tokenizer,
)
from .tokenization.units import Units
from .utils.filesystem import write_atomically
from .utils.formatting import format_count, quote_text
from .utils.lazy_imports import deferred, delegated, lazy_import
from .utils.limits import MAX_DOCUMENT_SIZE, MAX_NUM_BEAMS
from .utils.logging import logger
from .vectors.initialization import read_leading_words
from .vectors.static_embeddings import load_static_embeddings

__all__ = [
    "MAX_DOCUMENT_SIZE",
    "MAX_NUM_BEAMS",
    "TOKENIZER_SAMPLE_SIZE",
    "UNSPACED_SCRIPT_PATTERN",
    "Backend",
    "Bleu",
    "DataFormat",
    "DecoderRecipe",
    "ExportedTokenizer",
    "LookupTable",
    "OnnxBackend",
    "Records",
    "Row",
    "SeededSampling",
    "Segments",
    "SequenceGenerator",
    "SkippedRows",
    "Table",
    "TransductionRecipe",
    "TransductionTask",
    "Units",
    "align_texts",
    "attach_punctuation",
    "check_generation_options",
    "check_texts",
    "check_tokenizer_matches",
    "collect_rows",
    "compute_attention_weights",
    "concatenate_tables",
    "count_alignments",
    "create_dataset",
    "create_length_batches",
    "deferred",
    "delegated",
    "describe_columns",
    "detect_format",
    "encode_bounded",
    "encode_source",
    "encode_texts",
    "estimate_token_budget",
    "export_classifier",
    "export_image_features",
    "export_image_search",
    "find_unknown_characters",
    "format_count",
    "format_delimited_cell",
    "format_suggestion",
    "get_backend",
    "get_extension",
    "get_source_name",
    "get_source_path",
    "has_detached_punctuation",
    "hold_out_by_source",
    "initialize_decoder",
    "initialize_output_bias",
    "iter_batches",
    "join_predictions",
    "lazy_import",
    "load_lookup_table",
    "load_static_embeddings",
    "logger",
    "pad_to_array",
    "pad_to_tensor",
    "quote_text",
    "read_image",
    "read_leading_words",
    "read_lines",
    "read_pairs",
    "read_source_lines",
    "read_table",
    "sample_rows",
    "score_targets",
    "select_batch_and_steps",
    "select_column",
    "select_corpus_rows",
    "select_dropout",
    "select_hidden_size",
    "select_learning_rate",
    "select_source_column",
    "select_split_rows",
    "select_weight_decay",
    "split_by_pattern",
    "stream_records",
    "summarize_error",
    "train_lm_tokenizer",
    "train_source_tokenizer",
    "train_target_tokenizer",
    "transpose_references",
    "wrap_errors",
    "write_atomically",
]
