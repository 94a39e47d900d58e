"""Adjusts a trained forecaster on its validation origins."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from s2s_forecasting.baselines import compute_mase_scale, compute_panel_baselines
from s2s_forecasting.corpus import SeriesCorpus
from s2s_forecasting.processing import SeriesProcessor
from s2s_forecasting.series import Origin, Series
from s2s_hub.models import RecurrentForecaster
from s2s_hub.toolkit import logger

_TARGET_COVERAGE = 0.8
_PRIOR_HORIZONS = 2
_MIN_ORIGINS = 200
_FALLBACK_TOLERANCE = 0.02
_FALLBACK_WEIGHTS = np.linspace(0, 1, 11)


def calibrate_model(model: RecurrentForecaster, processor: SeriesProcessor, corpus: SeriesCorpus) -> None:
    if processor.history:
        _select_fallback(model, processor, corpus)
    model.config.widening = _calibrate_interval_scale(model, processor, corpus.origins)
    if not processor.history and corpus.is_held_out and len(corpus.panel.series) == 1:
        _refit_seasonal_profile(model, corpus.panel.series[0])


def _select_fallback(model: RecurrentForecaster, processor: SeriesProcessor, corpus: SeriesCorpus) -> None:
    """Move the forecast towards the baseline with the lowest scaled error, as far as that costs nearly nothing.

    The weights were selected on these same origins, so a small advantage of the model may be chance.
    """
    config, positions = model.config, np.sort(corpus.rows["row_number"][:])
    origins, config.fallback_weight = corpus.panel.get_origins(positions), 0.0
    forecasts, actual = processor.forecast(model, origins), processor.get_future_values(origins)
    assert forecasts.fallbacks is not None
    scale_by_series = {
        series: compute_mase_scale(series.values, len(series.values), config.shortest_period) or math.inf
        for series in {origin.series for origin in origins}
    }
    scales = np.array([scale_by_series[origin.series] for origin in origins])[:, None]

    def compute_error(median: NDArray[np.float64]) -> float:
        return float(np.nansum(np.abs(actual - median) / scales))

    baselines = compute_panel_baselines(corpus.panel, positions, config.shortest_period, processor.horizon)
    config.fallback = min(config.baseline_names, key=lambda name: compute_error(baselines[name]))
    shifts = forecasts.fallbacks[..., config.baseline_names.index(config.fallback)] - forecasts.median
    errors = np.array([compute_error(forecasts.median + weight * shifts) for weight in _FALLBACK_WEIGHTS])
    max_error = errors.min() * (1 + _FALLBACK_TOLERANCE / _count_horizons(origins, processor) ** 0.5)
    # A baseline that the model withholds on every validation window gets no weight.
    config.fallback_weight = round(float(_FALLBACK_WEIGHTS[errors <= max_error][-1]), 2) if np.ptp(errors) else 0.0
    if config.fallback_weight:
        name = config.fallback.replace("_", " ")
        logger.info(f"Forecasts move {config.fallback_weight:.0%} towards the {name}, which validation prefers.")


def _calibrate_interval_scale(
    model: RecurrentForecaster, processor: SeriesProcessor, origins: Sequence[Origin]
) -> float:
    """Return the factor that gives `_TARGET_COVERAGE`, shrunk towards 1 when the origins span few horizons."""
    series_count, horizon_count = len({origin.series for origin in origins}), _count_horizons(origins, processor)
    origins = origins[:: math.ceil(len(origins) / max(_MIN_ORIGINS, 2 * series_count))]
    actual, candidates = processor.get_future_values(origins), np.geomspace(0.4, 6, 28).tolist()

    def compute_coverage(interval_scale: float) -> float:
        model.config.widening = interval_scale
        return processor.forecast(model, origins).compute_coverage(actual)

    index = bisect_left(candidates, _TARGET_COVERAGE, hi=len(candidates) - 1, key=compute_coverage)
    return float(candidates[index] ** (horizon_count / (horizon_count + _PRIOR_HORIZONS)))


def _count_horizons(origins: Sequence[Origin], processor: SeriesProcessor) -> float:
    """Estimate the number of independent forecasts among `origins`."""
    return max(len(origins) / processor.horizon, len({origin.series for origin in origins}) - 1)


def _refit_seasonal_profile(model: RecurrentForecaster, series: Series) -> None:
    """Format 1 predicts residuals from seasonal medians. Validation has ended, so its values may inform them."""
    residuals = pd.Series(model.compute_level_residuals(torch.from_numpy(series.values)[None])[0].numpy())
    period = model.config.shortest_period
    medians = residuals.groupby((residuals.index + series.first_step) % period).median()
    model.config.profile = medians.reindex(range(period)).fillna(residuals.median()).tolist()
