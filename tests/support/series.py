"""Synthetic time series."""

import numpy as np
import pandas as pd

SMALL = {"hidden_size": 8, "members": 1, "context": 24}


def generate_seasonal_series(months, trend=0.0):
    noise, steps = np.random.default_rng(0).normal(0, 1, months), np.arange(months)
    values = np.maximum(10 + 12 * np.sin(steps * np.pi / 6) + trend * steps + noise, 0)
    return pd.DataFrame({"date": pd.date_range("1980-01-01", periods=months, freq="MS"), "level": values})
