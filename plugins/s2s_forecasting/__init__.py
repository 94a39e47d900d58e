"""The `forecasting` task."""

from s2s_forecasting.task import Forecasting

__all__ = ["Forecasting"]
