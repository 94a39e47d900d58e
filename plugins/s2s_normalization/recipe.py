"""The recipe of the `normalization` task."""

import regex
from pydantic import field_validator

from s2s_hub import toolkit


class NormalizationRecipe(toolkit.TransductionRecipe):
    pattern: str | None = None
    """Only the matches of this regular expression are normalized, and other text is copied. "" disables it."""

    @field_validator("pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str | None) -> str | None:
        try:
            regex.compile(pattern or "")
        except regex.error as error:
            raise ValueError(str(error)) from error
        return pattern
