"""The configuration of the forecaster."""

from typing import Any, Literal, get_args

from huggingface_hub.dataclasses import strict

from .configuration_recurrent import RecurrentConfig

Baseline = Literal["last_value", "seasonal_naive", "seasonal_median"]


@strict
class ForecasterConfig(RecurrentConfig):
    """`periods` are the seasonal periods, in steps and ascending. `covariates` names the last axis of those inputs.

    The encoder reads the last `context` steps. Scales and seasonal statistics come from the last `history` steps.
    `roots` applies a square root to the values. With `floor`, no forecast is negative unless its history is.

    `widening` is a factor on the interval's width. The forecast moves by `fallback_weight` towards `fallback`.

    Format 1 has no `history`. It subtracts `centre` or, with `level_span`, the mean of that many recent steps, then
    the `profile` of the shortest season, and divides by `scale`.
    """

    model_type = "s2s_hub_forecaster"

    horizon: int = 12
    members: int = 3
    periods: list[float] | None = None
    covariates: list[str] | None = None
    context: int | None = None
    history: int | None = None
    roots: bool = False
    floor: bool = False
    widening: float = 1.0
    fallback: Baseline = "last_value"
    fallback_weight: float = 0.0

    centre: float = 0.0
    scale: float = 1.0
    level_span: int = 0
    profile: list[float] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        self.format_version = max(self.format_version, 3 if self.history else 1)
        super().__post_init__(**kwargs)

    @property
    def baseline_names(self) -> tuple[Baseline, ...]:
        """The names along the last axis of the output's `fallbacks`."""
        return get_args(Baseline)

    @property
    def shortest_period(self) -> int:
        """The season of the baselines and of MASE, in whole steps. It is 1 if there is none."""
        return round(self.periods[0]) if self.periods else 1

    def validate_windows(self) -> None:
        if self.history and not 0 < (self.context or 0) <= self.history:
            raise ValueError(f"context={self.context} must be from 1 to history={self.history}.")
