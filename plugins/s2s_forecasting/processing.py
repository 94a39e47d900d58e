"""The forecaster's processor, which slices series into the model's inputs."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from s2s_forecasting.frequency import Frequency
from s2s_forecasting.series import Origin, Panel, Series
from s2s_hub import UserError
from s2s_hub.models import RecurrentForecaster

_CONFIG_NAME = "series_config.json"
_BATCH_STEPS = 10_000


class Forecasts(NamedTuple):
    """`low`, `median` and `high` are [origins, horizon]. `fallbacks` has one more axis, but for format 1."""

    low: NDArray[np.float64]
    median: NDArray[np.float64]
    high: NDArray[np.float64]
    fallbacks: NDArray[np.float64] | None

    def compute_coverage(self, actual: NDArray[np.float64]) -> float:
        """Return the fraction of the observed values of `actual` that lie in the interval."""
        is_scored = ~np.isnan(actual + self.median)
        tolerance = 1e-9 * np.abs(actual)  # An exactly periodic series gets an interval of almost no width.
        return float(((actual >= self.low - tolerance) & (actual <= self.high + tolerance))[is_scored].mean())


@dataclass
class SeriesProcessor:
    """The field names are the keys of a saved file."""

    frequency: Frequency
    horizon: int
    context: int
    last_step: int
    """The last step of the training and validation data."""
    history: int | None = None
    """The most steps that a window has before its horizon. In format 1 it is `None`, and they have `context`."""
    earlier_last_steps: dict[str, int] = field(default_factory=dict)
    """`last_step` for the series that end before it, by the checksum of their names."""

    def save_pretrained(self, directory: str | Path) -> None:
        Path(directory, _CONFIG_NAME).write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def from_pretrained(cls, directory: str | Path) -> Self:
        fields = json.loads(Path(directory, _CONFIG_NAME).read_bytes())
        fields.pop("medians", None)  # Format 1 stored a baseline.
        return cls(**fields | {"frequency": Frequency(**fields["frequency"])})

    def check_frequency(self, panel: Panel) -> None:
        if panel.frequency != self.frequency:
            raise UserError(f"{panel.name} has a value {panel.frequency}, and the model is for one {self.frequency}.")

    def get_last_step(self, series: Series) -> int:
        """Return the last step of `series` that training may have seen."""
        return self.earlier_last_steps.get(_hash_name(series), self.last_step)

    def record_last_steps(self, panel: Panel, is_first: bool = False) -> None:
        """Record that training sees `panel`, in addition to earlier data unless `is_first`."""
        last_steps = self.earlier_last_steps | {
            _hash_name(series): series.last_step if is_first else max(series.last_step, self.get_last_step(series))
            for series in panel.series
        }
        self.last_step = max(self.last_step, *last_steps.values())
        self.earlier_last_steps = {name: step for name, step in last_steps.items() if step < self.last_step}

    def get_window(self, origin: Origin) -> NDArray[np.float64]:
        """Return the history and the horizon of `origin`, [steps, 1 + covariates]."""
        stop = origin.step_index + 1
        start = max(stop - self.history, 0) if self.history else stop - self.context
        return origin.series.get_window(start, stop + self.horizon)

    def get_future_values(self, origins: Sequence[Origin]) -> NDArray[np.float64]:
        return np.stack([series.get_window(index + 1, index + 1 + self.horizon)[:, 0] for series, index in origins])

    def collate(self, windows: Sequence[NDArray[np.float64]], last_steps: Sequence[int]) -> dict[str, torch.Tensor]:
        """Return the arguments of the model's `forward`."""
        padded = np.full((len(windows), max(map(len, windows)), windows[0].shape[1]), np.nan)
        for row, window in zip(padded, windows, strict=True):
            row[-len(window) :] = window
        past, future = torch.from_numpy(padded).tensor_split([-self.horizon], 1)
        return {
            "past_values": past[..., 0],
            "past_covariates": past[..., 1:],
            "future_values": future[..., 0],
            "future_covariates": future[..., 1:],
            "last_step": torch.tensor(last_steps),
        }

    @torch.inference_mode()
    def forecast(
        self, model: RecurrentForecaster, origins: Sequence[Origin], known_steps: int | None = None
    ) -> Forecasts:
        """The model is given the covariates of up to `known_steps` after each origin; by default, of all."""
        check_device(model.device)
        quantiles, fallbacks = [], []
        for batch in batched(origins, max(1, _BATCH_STEPS // (self.context + self.horizon)), strict=False):
            inputs = self.collate([*map(self.get_window, batch)], [origin.step for origin in batch])
            del inputs["future_values"]
            if known_steps is not None:
                inputs["future_covariates"][:, known_steps:] = torch.nan
            output = model(**{key: tensor.to(model.device) for key, tensor in inputs.items()})
            quantiles.append(output.quantiles)
            fallbacks.append(output.fallbacks)
        low, median, high = torch.cat(quantiles).cpu().numpy().transpose(2, 0, 1)
        return Forecasts(low, median, high, torch.cat(fallbacks).cpu().numpy() if self.history else None)


def check_device(device: torch.device) -> None:
    if device.type == "mps":
        raise UserError("A forecaster scales its values in float64, which the device mps lacks. Use the device cpu.")


def _hash_name(series: Series) -> str:
    return f"{zlib.crc32(series.label.encode()):08x}"
