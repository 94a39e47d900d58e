"""The recipe keys of the forecasting task."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from s2s_hub import Recipe
from s2s_hub.models import Cell

READING_KEYS = frozenset({"covariates", "series_column", "decimal_mark"})
"""The keys that `read` uses. They are saved as `task_options`, so that other tables are read alike."""


def _split_items(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple) else str(value).strip("[]").split(",")
    return [text for item in items if (text := str(item).strip().strip("\"'"))]


type _ColumnList = Annotated[list[str], BeforeValidator(_split_items)]
type _PeriodList = Annotated[list[Annotated[float, Field(ge=2)]], BeforeValidator(_split_items), Field(max_length=4)]


class ForecastRecipe(Recipe):
    covariates: _ColumnList | None = None
    series_column: _ColumnList | None = None
    decimal_mark: Literal[".", ","] | None = None
    horizon: int = Field(12, ge=1, le=1000)
    context: int | None = Field(None, ge=2, le=4000)
    periods: _PeriodList | None = None
    max_windows: int | None = Field(None, ge=1)
    """`None` in a checkpoint of format 1, whose run trains on the corpus's rows as they were read."""
    hidden_size: int = Field(32, ge=2, le=1024)
    members: int = Field(3, ge=1, le=16)
    cell: Cell = "lstm"
    dropout: float = Field(0.2, ge=0, lt=1)

    structural = frozenset({"covariates", "horizon", "context", "periods", "hidden_size", "members", "cell"})
