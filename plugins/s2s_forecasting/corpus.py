"""Series as a corpus. Each row is an origin: the last step of a series that a forecast may read."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_forecasting.data import read_panel
from s2s_forecasting.recipe import ForecastRecipe
from s2s_forecasting.series import MIN_HISTORY, Origin, Panel, Series
from s2s_hub import Corpus, DataSource, UserError
from s2s_hub.toolkit import create_dataset, format_count, logger, quote_text

_VALIDATION_FRACTION = 0.15
_MIN_VALUES = 20
_MAX_ORIGINS = 20_000


@dataclass(frozen=True, kw_only=True)
class SeriesCorpus(Corpus):
    """`row_number` is an origin's index in the concatenation of the series of `panel`."""

    panel: Panel
    full_panel: Panel
    """`panel` with its validation values, if any were held out."""
    is_held_out: bool = False
    is_validation: bool = False
    """Whether `measure` scores exactly its rows, for the summary of a run."""

    @property
    def origins(self) -> list[Origin]:
        return self.panel.get_origins(self.rows["row_number"][:])


def as_series_corpus(corpus: Corpus) -> SeriesCorpus:
    assert isinstance(corpus, SeriesCorpus)
    return corpus


def read_corpus(source: DataSource) -> SeriesCorpus:
    panel = read_panel(source)
    ends = np.concatenate([series.get_dates([0, len(series.values) - 1]) for series in panel.series])
    first_date, last_date = pd.Series(panel.to_index(np.sort(ends)[[0, -1]])).astype(str)
    value_count = sum(len(series.observed_indices) for series in panel.series)
    missing_count = sum(len(series.values) for series in panel.series) - value_count
    logger.info(
        f"Read {format_count(value_count, 'value')}{f' of {len(panel.series):,} series' * bool(panel.series_columns)} "
        f"from {panel.name} ({panel.description}): "
        f"{panel.frequency} from {first_date} to {last_date}, with {missing_count:,} missing."
    )
    for warning in panel.warnings:
        logger.warning("%s", warning)
    if short := [series for series in panel.series if series.key and len(series.observed_indices) < MIN_HISTORY]:
        example = quote_text(short[0].label)
        logger.warning(f"{panel.name} has {len(short):,} series of fewer than {MIN_HISTORY} values, such as {example}.")
    return create_corpus(panel, thin_positions(panel.find_origin_positions()))


def hold_out_ends(corpus: SeriesCorpus, recipe: ForecastRecipe) -> tuple[SeriesCorpus, SeriesCorpus]:
    """Hold out the end of each series. The training corpus has none of those values."""
    panel = corpus.panel
    value_counts = [len(series.observed_indices) for series in panel.series]
    if sum(value_counts) < (min_count := max(_MIN_VALUES, 2 * recipe.horizon)):
        raise UserError(
            f"{corpus.name} has {sum(value_counts)} values, and needs {min_count}. Add some, or --set horizon lower."
        )
    split_indices = [_find_split_index(series, 20 * recipe.valid_rows) for series in panel.series]
    past = replace(panel, series=[*map(Series.truncate, panel.series, split_indices, strict=True)])
    if max(len(series.values) for series in past.series) <= recipe.horizon or max(value_counts) < 4:
        raise UserError(
            f"The longest series of {corpus.name} has {format_count(max(value_counts), 'value')}, too few for "
            f"horizon={recipe.horizon}. Add some, or --set horizon lower."
        )
    train = create_corpus(past, thin_positions(past.find_origin_positions()))
    valid = create_corpus(panel, thin_positions(panel.find_origin_positions([index - 1 for index in split_indices])))
    return replace(train, full_panel=panel), replace(valid, is_held_out=True)


def thin_positions(positions: NDArray[np.intp], max_count: int = _MAX_ORIGINS) -> NDArray[np.intp]:
    return positions[:: math.ceil(len(positions) / max_count) or 1]


def sample_positions(positions: NDArray[np.intp], max_count: int, seed: int = 0) -> NDArray[np.intp]:
    """Unlike an even stride, a random sample cannot fall on one phase of a season."""
    return np.sort(np.random.default_rng(seed).choice(positions, min(max_count, len(positions)), replace=False))


def create_corpus(panel: Panel, positions: NDArray[np.intp]) -> SeriesCorpus:
    """The columns and their text are hashed to identify a run, so they are part of the checkpoint format."""
    if not len(positions):
        raise UserError(f"{panel.name} needs a series of two values or more.")
    sources, targets = list[str](), list[NDArray[np.float64]]()
    for series, indices in zip(panel.series, panel.split_positions(positions), strict=True):
        if len(indices):
            prefix = f"{series.label}: " * bool(series.key)
            sources += [prefix + date for date in series.get_dates(indices).astype(str)]
            targets.append(series.values[indices + 1])
    rows = {
        "source": sources,
        "target": np.concatenate(targets),
        "row_number": positions,
        "checksum": np.full(len(positions), _compute_checksum(panel.series)),  # --resume then detects any change.
    }
    return SeriesCorpus(create_dataset(rows), panel.name, "step", panel.columns, panel=panel, full_panel=panel)


def _find_split_index(series: Series, max_held_out: int) -> int:
    observed = series.observed_indices
    held_out_count = min(round(_VALIDATION_FRACTION * len(observed)), max_held_out)
    return int(observed[-held_out_count]) if held_out_count else len(series.values)


def _compute_checksum(all_series: Sequence[Series]) -> int:
    checksum = 0
    for series in all_series:
        checksum = zlib.crc32(series.values.tobytes() + series.covariates.tobytes(), checksum)
    return checksum
