"""`UserError`, and helpers that build its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(ValueError):
    """An error in the user's input, not in the program. The message names the cause and the remedy."""


class UnsupportedByExportError(UserError):
    def __init__(self, feature: str) -> None:
        super().__init__(f"An exported model does not support {feature}. Use the model that it was exported from.")
        self.feature = feature


@contextmanager
def wrap_errors(message: str, *error_types: type[Exception]) -> Iterator[None]:
    """Raise a library's `error_types` (default: any) as a `UserError` of `message` and the error's first line."""
    caught_types = error_types or (Exception,)
    try:
        yield
    except UserError:
        raise
    except caught_types as error:
        raise UserError(f"{message}: {summarize_error(error.__cause__ or error)}.") from error


def format_suggestion(name: str, known: Iterable[str], listing: bool = True) -> str:
    """Return a sentence that suggests the closest of `known`, or lists them all if none is close and `listing`."""
    names = sorted(known)
    if closest := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {closest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if listing else ""


def summarize_error(error: BaseException) -> str:
    """Return the first line of the message without its full stop, for use inside another sentence."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
