"""Reports the rows of a file that cannot be used."""

from collections import defaultdict

from s2s_hub.errors import UserError
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.logging import logger

_MAX_LISTED_ROWS = 5


class SkippedRows:
    """Collects the numbers of one file's unusable rows, by reason."""

    def __init__(self, name: str, unit: str = "line") -> None:
        self.name, self.unit = name, unit
        self.row_numbers: dict[str, list[int]] = defaultdict(list)

    def add(self, row_number: int, reason: str) -> None:
        """`reason` follows a count of rows in the report, as in `with an empty target`."""
        self.row_numbers[reason].append(row_number)

    def report(self, kept: int) -> None:
        """Like `log`, but raise `UserError` if no row was kept, or if more than `kept` were skipped."""
        if sum(map(len, self.row_numbers.values())) > kept:
            raise UserError(f"Most of {self.name} cannot be used: {'; '.join(self._format_reasons())}.")
        if not kept:
            raise UserError(f"{self.name} holds no examples.")
        self.log()

    def log(self) -> None:
        """Log a warning for each reason."""
        for reason in self._format_reasons():
            logger.warning("Left out of %s: %s.", self.name, reason)

    def _format_reasons(self) -> list[str]:
        return [
            f"{format_count(len(numbers), 'row')} {reason} ({self._format_numbers(numbers)})"
            for reason, numbers in self.row_numbers.items()
        ]

    def _format_numbers(self, numbers: list[int]) -> str:
        listed = ", ".join(map(str, numbers[:_MAX_LISTED_ROWS])) + (", …" if len(numbers) > _MAX_LISTED_ROWS else "")
        return f"{self.unit}{'s' if len(numbers) > 1 else ''} {listed}"
