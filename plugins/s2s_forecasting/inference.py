"""Forecasts the series of a table from their ends, and describes the charts of a forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from s2s_forecasting.data import read_panel, to_source
from s2s_forecasting.processing import SeriesProcessor
from s2s_forecasting.series import MIN_HISTORY, Origin, Panel, Series
from s2s_hub import Chart, Line, Prediction, UserError
from s2s_hub.models import RecurrentForecaster
from s2s_hub.toolkit import format_delimited_cell, quote_text

_MAX_BACKTESTS_PER_SERIES = 16
_MAX_BACKTESTS = 1000
_MIN_COVERAGE = 0.5
_MAX_FORMAT1_DEVIATION = 6


class PlotData(NamedTuple):
    panel: Panel
    context: int


def resolve_horizon(requested: object, processor: SeriesProcessor) -> int:
    if requested is None:
        return processor.horizon
    if (
        isinstance(requested, bool)
        or not isinstance(requested, Integral)
        or not 1 <= int(requested) <= processor.horizon
    ):
        raise UserError(
            f"horizon must be a whole number from 1 to {processor.horizon}, the horizon that the model was trained "
            f"for, not {requested!r}."
        )
    return int(requested)


def predict_table(
    model: RecurrentForecaster, processor: SeriesProcessor, model_input: object, horizon: int
) -> Prediction:
    """A `Panel` is a validation input in training."""
    panel = model_input if isinstance(model_input, Panel) else _read_input(model, processor, model_input)
    forecasts = processor.forecast(model, [Origin(series, len(series.values) - 1) for series in panel.series])
    dates = np.concatenate([series.get_dates(len(series.values) + np.arange(horizon)) for series in panel.series])
    columns = {"forecast": forecasts.median, "low": forecasts.low, "high": forecasts.high}
    table = pd.DataFrame(
        {"date": panel.to_index(dates)} | {key: rows[:, :horizon].ravel() for key, rows in columns.items()}
    )
    keys = pd.DataFrame([series.key for series in panel.series])
    for index, name in enumerate(panel.series_columns):
        table.insert(index, name, keys[index].repeat(horizon).array, allow_duplicates=True)

    min_history = max(MIN_HISTORY, min(model.config.shortest_period, processor.context))
    coverage = _backtest_coverage(model, processor, panel, horizon, min_history)
    warnings = [*panel.warnings, *_find_input_warnings(panel, horizon, min_history)]
    if coverage is not None and coverage < _MIN_COVERAGE:
        warnings.append(
            f"In a backtest on {panel.name}, the 80% interval held only {coverage:.0%} of the recent values. "
            "The series may have changed, or differ from those that the model was trained on."
        )
    plot_data = PlotData(panel, processor.context)
    return Prediction(table, history=plot_data, confidence=coverage, warnings=tuple(warnings))


def format_csv(table: pd.DataFrame) -> str:
    columns = [
        cells.map("{:.8g}".format) if cells.dtype.kind == "f" else cells.astype(str) for _, cells in table.items()
    ]
    rows = [table.columns, *zip(*columns, strict=True)]
    return "\n".join(",".join(format_delimited_cell(cell, ",") for cell in row) for row in rows)


def create_charts(prediction: Prediction) -> list[Chart]:
    """Return a chart for each series, with a subplot for each covariate."""
    (panel, context), charts = prediction.history, []
    horizon = len(prediction.output) // len(panel.series)
    for index, series in enumerate(panel.series):
        frame = panel.to_frame(Origin(series, len(series.values) - 1), context, horizon)
        dates, values = frame.iloc[:, 0].tolist(), frame.iloc[:, 1].tolist()
        rows = prediction.output.iloc[index * horizon : (index + 1) * horizon, -4:]
        future_dates, median, low, high = (cells.tolist() for _, cells in rows.items())
        past_count = min(context, len(series.values))
        lines = [
            Line("history", dates[:past_count], values[:past_count]),
            Line("forecast, with its 80% interval", future_dates, median, (low, high)),
        ]
        subplots = [Line(name, dates, frame[name].tolist()) for name in panel.covariate_columns]
        charts.append(Chart(series.label or frame.columns[1], lines, subplots))
    return charts


def _read_input(model: RecurrentForecaster, processor: SeriesProcessor, model_input: object) -> Panel:
    config = model.config
    source = replace(to_source(model_input), trained_on=config.column_names or (), settings=config.task_options or {})
    panel = _select_recent_series(read_panel(source, processor.frequency), processor.context)
    if not config.history:
        _check_format1_range(model, panel, processor.context)
    return panel


def _select_recent_series(panel: Panel, context: int) -> Panel:
    stale = [series for series in panel.series if np.isnan(series.values[-context:]).all()]
    if len(stale) == len(panel.series):
        raise UserError(f"The last {context} steps of the series are empty, and a forecast starts from them.")
    if not stale:
        return panel
    warning = f"{_format_subject(stale)} no value in the last {context} steps, and so no forecast."
    stale_set = set(stale)
    recent = [series for series in panel.series if series not in stale_set]
    return replace(panel, series=recent, warnings=[*panel.warnings, warning])


def _check_format1_range(model: RecurrentForecaster, panel: Panel, context: int) -> None:
    """Format 1 has its training series' level and seasonal pattern built in, so it cannot forecast another."""
    for series in panel.series:
        residuals = model.compute_level_residuals(torch.from_numpy(series.values[-context:])[None])
        profile_size = max(map(abs, model.config.profile or [0]))
        if residuals.abs().nanmedian() > profile_size + _MAX_FORMAT1_DEVIATION * model.config.scale:
            raise UserError(
                f"The values of {quote_text(series.label) if series.key else panel.name} are far from those that "
                "this model was trained on, and a model of format 1 is for that one series. Train a new model."
            )


def _backtest_coverage(
    model: RecurrentForecaster, processor: SeriesProcessor, panel: Panel, horizon: int, min_history: int
) -> float | None:
    """Return the fraction of the latest values that lay in the interval of a forecast from before them."""
    count, origins = min(_MAX_BACKTESTS_PER_SERIES, _MAX_BACKTESTS // len(panel.series) + 1), []
    for series in panel.series[:: len(panel.series) // _MAX_BACKTESTS + 1]:
        if len(observed := series.observed_indices) > min_history:
            indices = range(int(observed[-1]) - horizon, int(observed[min_history - 1]) - 1, -horizon)
            origins += [Origin(series, index) for index in indices[:count]]
    if not origins:
        return None
    forecasts = processor.forecast(model, origins, max(map(_count_known_steps, panel.series)))
    actual = processor.get_future_values(origins)
    actual[:, horizon:] = np.nan
    return None if np.isnan(actual + forecasts.median).all() else forecasts.compute_coverage(actual)


def _find_input_warnings(panel: Panel, horizon: int, min_history: int) -> Iterator[str]:
    checks = {
        f"fewer than {min_history} values, too few for a reliable forecast and interval": (
            lambda series: len(series.observed_indices) < min_history
        ),
        "no value on its last dates. The forecast starts after them": lambda series: np.isnan(series.values[-1]),
    }
    if panel.covariate_columns:
        checks |= {
            "no covariates after its last value, so the forecast uses their past alone": (
                lambda series: not _count_known_steps(series)
            ),
            f"covariates for only some of the {horizon} steps ahead. The other steps are forecast without them": (
                lambda series: 0 < _count_known_steps(series) < horizon
            ),
            f"covariates for more steps than horizon={horizon}, and the forecast covers only that many": (
                lambda series: _count_known_steps(series) > horizon
            ),
            "a covariate with no value up to the start of the forecast. It is ignored": (
                lambda series: np.isnan(series.covariates[: len(series.values)]).all(0).any()
            ),
        }
    for description, applies in checks.items():
        if affected := list(filter(applies, panel.series)):
            yield f"{_format_subject(affected)} {description}."


def _count_known_steps(series: Series) -> int:
    return int((~np.isnan(series.covariates[len(series.values) :])).any(1).sum())


def _format_subject(affected: Sequence[Series]) -> str:
    if len(affected) > 1:
        return f"Each of {len(affected):,} series, such as {quote_text(affected[0].label)}, has"
    return f"The series {quote_text(affected[0].label)} has" if affected[0].key else "The series has"
