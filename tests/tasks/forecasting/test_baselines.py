import numpy as np
import pytest

from s2s_forecasting.baselines import compute_baselines


@pytest.mark.parametrize("period", [1, 4])
def test_baselines_equal_a_loop_over_the_values_up_to_each_origin(period):
    values = np.random.default_rng(0).normal(size=23)
    values[[2, 6, 9, 10, 17]] = np.nan
    baselines = compute_baselines(values, np.arange(23), period, horizon=9)
    for origin, step in np.ndindex(23, 9):
        history = [(index, value) for index, value in enumerate(values[: origin + 1]) if not np.isnan(value)]
        same_phase = [value for index, value in history if (origin + 1 + step - index) % period == 0] or [
            history[-1][1]
        ]
        actual = [baselines[name][origin, step] for name in ("last_value", "seasonal_naive", "seasonal_median")]
        assert actual == pytest.approx([history[-1][1], same_phase[-1], np.median(same_phase)])
