"""Builds the forecaster and its processor, and encodes training windows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from datasets import Dataset

from s2s_forecasting.corpus import SeriesCorpus, as_series_corpus, create_corpus, sample_positions
from s2s_forecasting.metrics import select_test_positions
from s2s_forecasting.processing import SeriesProcessor
from s2s_forecasting.recipe import READING_KEYS, ForecastRecipe
from s2s_forecasting.series import Origin, Panel, Series
from s2s_hub import Split, UserError
from s2s_hub.models import ForecasterConfig, RecurrentForecaster
from s2s_hub.toolkit import concatenate_tables, create_dataset

_BATCH_SIZE = 16
_DEFAULT_CONTEXT = 96
_HISTORY_RANGE = (2048, 16_384)
_MAX_WINDOWS = 50_000
_MAX_ENCODED_BYTES = 200 << 20
_ORIGINS_PER_STEP = 6
_STEP_RANGE = (80, 2000)


def resolve_recipe(panel: Panel, recipe: ForecastRecipe) -> ForecastRecipe:
    length = max(len(series.values) for series in panel.series)
    recipe = recipe.with_defaults(
        context=min(max(_DEFAULT_CONTEXT, 2 * recipe.horizon), max(length, 2)),
        periods=panel.frequency.get_periods(length),
        valid_rows=400 if len(panel.series) == 1 else 1000,
        precision="fp32",  # bf16 would round a forecast's change from its origin to three digits.
    )
    window_bytes = 8 * (min(_get_history(recipe), length) + recipe.horizon) * (1 + len(panel.covariate_columns))
    return recipe.with_defaults(max_windows=min(max(_MAX_ENCODED_BYTES // window_bytes, 256), _MAX_WINDOWS))


def sample_training_origins(corpus: SeriesCorpus, recipe: ForecastRecipe, seed: int) -> SeriesCorpus:
    if recipe.max_windows is None:
        return corpus
    positions = sample_positions(corpus.panel.find_origin_positions(), recipe.max_windows, seed)
    return replace(corpus, rows=create_corpus(corpus.panel, positions).rows)


def build_processor(panel: Panel, recipe: ForecastRecipe) -> SeriesProcessor:
    assert recipe.context
    last_step = max(series.last_step for series in panel.series)
    processor = SeriesProcessor(panel.frequency, recipe.horizon, recipe.context, last_step, _get_history(recipe))
    processor.record_last_steps(panel, is_first=True)
    return processor


def encode_windows(corpus: SeriesCorpus, processor: SeriesProcessor) -> Dataset:
    """A window is stored as bytes, which a batch decodes far faster than lists of numbers."""
    processor.check_frequency(corpus.panel)

    def encode_batch(origins: Sequence[Origin]) -> pa.Table:
        windows = [*map(processor.get_window, origins)]
        columns = {
            "window": pa.array([window.tobytes() for window in windows], pa.large_binary()),
            "width": [window.shape[1] for window in windows],
            "last_step": [origin.step for origin in origins],
            "length": [processor.context] * len(origins),
            "weight": [int((~np.isnan(window[-processor.horizon :, 0])).sum()) for window in windows],
        }
        return pa.table(columns)

    return concatenate_tables(map(encode_batch, batched(corpus.origins, 256, strict=False)))


def collate_windows(batch: Mapping[str, list[Any]], processor: SeriesProcessor) -> dict[str, torch.Tensor]:
    windows = [np.frombuffer(window).reshape(-1, batch["width"][0]) for window in batch["window"]]
    return processor.collate(windows, batch["last_step"])


def inherit_recipe(recipe: ForecastRecipe, config: ForecasterConfig, processor: SeriesProcessor) -> ForecastRecipe:
    recipe = recipe.inherit_from(config).with_defaults(dropout=config.dropout)
    return recipe.model_copy(update={"context": processor.context, "periods": config.periods or []})


def build_model(
    corpus: SeriesCorpus, processor: SeriesProcessor, recipe: ForecastRecipe, base_model: RecurrentForecaster | None
) -> tuple[RecurrentForecaster, ForecastRecipe]:
    panel = corpus.panel
    for index, name in enumerate(panel.covariate_columns):
        if all(np.isnan(series.covariates[:, index]).all() for series in panel.series):
            raise UserError(f"The covariate {name!r} has no value in the training part of {panel.name}. Drop it.")
    if base_model is None:
        architecture = recipe.get_config_values(ForecasterConfig) | {
            "periods": sorted(recipe.periods or ()),
            "covariates": list(panel.covariate_columns),
        }
        config = ForecasterConfig(**architecture, history=processor.history, roots=_is_non_negative(panel), floor=True)
        model = RecurrentForecaster(config)
    else:
        model = base_model
        model.config.update({"dropout": recipe.dropout, "widening": 1.0, "fallback_weight": 0.0})
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = recipe.dropout
    model.config.floor = model.config.floor and _is_non_negative(corpus.full_panel)
    options = recipe.model_dump(include=set(READING_KEYS)) | {
        "covariates": list(panel.covariate_columns),
        "series_column": list(panel.series_columns),
    }
    model.config.task_options = (model.config.task_options or {}) | {
        key: value for key, value in options.items() if value
    }

    step_count = np.clip(len(panel.find_origin_positions()) / _ORIGINS_PER_STEP, *_STEP_RANGE)
    epochs = round(float(step_count) / math.ceil(len(corpus.rows) / _BATCH_SIZE), 2)
    return model, recipe.with_defaults(batch_tokens=_BATCH_SIZE * processor.context, epochs=epochs)


def prepare_validation(train: SeriesCorpus, valid: Split, processor: SeriesProcessor, max_rows: int) -> Split:
    """Make the history before each origin its input. The row's `source` gets it as CSV, for the demo's examples."""
    corpus, encoded = as_series_corpus(valid.corpus), valid.encoded
    processor.record_last_steps(train.panel)
    if processor.history and not corpus.is_held_out:  # The user's file may continue the training data, or repeat it.
        earlier = {series.label: series for series in train.panel.series}
        joined = [_prepend_history(series, earlier.get(series.label)) for series in corpus.panel.series]
        panel = replace(corpus.panel, series=joined)
        corpus = create_corpus(panel, sample_positions(select_test_positions(panel, processor), max_rows))
        encoded = encode_windows(corpus, processor)
    processor.record_last_steps(corpus.panel)
    panel, origins = corpus.panel, corpus.origins
    frames = (panel.to_frame(origin, processor.context, processor.horizon) for origin in origins)
    rows = corpus.rows[:] | {"source": [frame.to_csv(index=False, float_format="%.9g") for frame in frames]}
    inputs = [replace(panel, series=[series.truncate(index + 1)]) for series, index in origins]
    return Split(replace(corpus, rows=create_dataset(rows), is_validation=True), encoded, inputs)


def _get_history(recipe: ForecastRecipe) -> int:
    """Four cycles of the shortest season, if they are more than the minimum."""
    assert recipe.context
    seasonal_history = math.ceil(4 * min(recipe.periods or [1]))
    return max(int(np.clip(seasonal_history, *_HISTORY_RANGE)), 2 * recipe.context)


def _is_non_negative(panel: Panel) -> bool:
    return not any((series.values < 0).any() for series in panel.series)


def _prepend_history(series: Series, earlier: Series | None) -> Series:
    """Return `series` after the steps of `earlier` that precede it, if it starts no later than `earlier` ends."""
    if earlier is None or not earlier.first_step < series.first_step <= earlier.last_step + 1:
        return series
    window = earlier.get_window(0, series.first_step - earlier.first_step)
    values, covariates = np.append(window[:, 0], series.values), np.vstack([window[:, 1:], series.covariates])
    return replace(series, values=values, covariates=covariates)
