"""The plain forecasts that a model is compared with. Each is updated with all values up to its origin."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_forecasting.series import Panel

type Values = NDArray[np.float64]


def compute_baselines(values: Values, origins: NDArray[np.intp], period: int, horizon: int) -> dict[str, Values]:
    """Return each baseline's forecasts, [origins, horizon]. A phase without a value so far gets the last value."""
    cycles = pd.DataFrame(np.append(values, np.full(-len(values) % period, np.nan)).reshape(-1, period))
    last_values = pd.Series(values).ffill().to_numpy()[origins, None].repeat(horizon, 1)
    same_phase_indices = origins[:, None] + 1 + np.arange(horizon) % period - period

    def look_up(statistics: pd.DataFrame) -> Values:
        forecasts = statistics.to_numpy().ravel()[same_phase_indices.clip(0)]
        return np.where((same_phase_indices < 0) | np.isnan(forecasts), last_values, forecasts)

    return {
        "last_value": last_values,
        "seasonal_naive": look_up(cycles.ffill()),
        "seasonal_median": look_up(cycles.expanding().median()),
    }


def compute_panel_baselines(panel: Panel, positions: NDArray[np.intp], period: int, horizon: int) -> dict[str, Values]:
    """`compute_baselines` for the ascending `positions` of all series."""
    parts = [
        compute_baselines(series.values, indices, period, horizon)
        for series, indices in zip(panel.series, panel.split_positions(positions), strict=True)
        if len(indices)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def compute_mase_scale(values: Values, first_origin: int, period: int) -> float:
    """Return the seasonal naive's mean absolute error up to `first_origin`, or overall if there is none; else 0."""
    for history, lag in ((values[: first_origin + 1], period), (values, period), (values, 1)):
        errors = np.abs(history[lag:] - history[:-lag])
        if np.nansum(errors) > 0:
            return float(np.nanmean(errors))
    return 0
