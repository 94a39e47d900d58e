"""Scores rolling-origin forecasts beside the baselines."""

import numpy as np
from numpy.typing import NDArray

from s2s_forecasting.baselines import compute_mase_scale, compute_panel_baselines
from s2s_forecasting.corpus import SeriesCorpus, sample_positions
from s2s_forecasting.processing import SeriesProcessor
from s2s_forecasting.series import Panel
from s2s_hub.models import RecurrentForecaster
from s2s_hub.toolkit import logger

_MAX_ORIGINS = 20_000
_MAX_FORECAST_STEPS = 2_000_000


def compute_scores(
    model: RecurrentForecaster, processor: SeriesProcessor, corpus: SeriesCorpus, horizon: int
) -> dict[str, float]:
    """A validation corpus gets no score for each series: a run's summary may be published, and their names not."""
    panel, period = corpus.panel, model.config.shortest_period
    processor.check_frequency(panel)
    if corpus.is_validation:
        positions = np.sort(corpus.rows["row_number"][:])
    else:
        max_count = min(_MAX_ORIGINS, _MAX_FORECAST_STEPS // processor.horizon)
        positions = sample_positions(select_test_positions(panel, processor, period), max_count)
    origins = panel.get_origins(positions)
    forecasts, actual = processor.forecast(model, origins), processor.get_future_values(origins)
    actual[:, horizon:] = np.nan
    actual[np.isnan(forecasts.median)] = np.nan  # After a gap as long as its history, the model has no forecast.

    mase_by_label, start = {}, 0
    for series, indices in zip(panel.series, panel.split_positions(positions), strict=True):
        if len(indices):
            rows, start = slice(start, start + len(indices)), start + len(indices)
            errors = np.abs(forecasts.median[rows] - actual[rows])
            if (scale := compute_mase_scale(series.values, indices[0], period)) and not np.isnan(errors).all():
                mase_by_label[series.label] = float(np.nanmean(errors)) / scale

    baselines = compute_panel_baselines(panel, positions, period, processor.horizon)
    medians = {"mae": forecasts.median} | {f"mae_{name}": baseline for name, baseline in baselines.items()}
    if panel.covariate_columns:
        medians["mae_unknown_future"] = processor.forecast(model, origins, known_steps=0).median
    scores = {key: float(np.nanmean(np.abs(median - actual))) for key, median in medians.items()}
    if mase_by_label:
        scores["mase"] = float(np.mean(list(mase_by_label.values())))
    scores["coverage"] = 100 * forecasts.compute_coverage(actual)
    if panel.series_columns and not corpus.is_validation:
        scores |= {f"mase/{label}": mase for label, mase in mase_by_label.items()}
    return scores


def select_test_positions(panel: Panel, processor: SeriesProcessor, period: int = 1) -> NDArray[np.intp]:
    """Return the origins after the training data that have some history before them; all, if none is after it."""
    min_history = min(processor.context, max(period, processor.horizon))
    warm_indices = [min(min_history, len(series.values) // 2) - 1 for series in panel.series]
    unseen_indices = [processor.get_last_step(series) - series.first_step for series in panel.series]
    if not len(positions := panel.find_origin_positions(unseen_indices)):
        logger.warning("%s ends before the training data does, so the model may have seen its values.", panel.name)
        positions, unseen_indices = panel.find_origin_positions(), warm_indices
    warm_positions = panel.find_origin_positions([*map(max, warm_indices, unseen_indices, strict=True)])
    return warm_positions if len(warm_positions) else positions
