"""Validates the options of a pipeline call."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from s2s_hub.errors import UserError
from s2s_hub.tasks.base import Task
from s2s_hub.utils.limits import MAX_NEW_TOKENS, MAX_NUM_BEAMS

SAMPLING_OPTIONS = frozenset({"temperature", "top_k", "top_p"})


class _Range(NamedTuple):
    number_type: type
    minimum: float
    maximum: float
    excludes_minimum: bool = False


_RANGES = {
    "batch_size": _Range(Integral, 1, 10**9),
    "length_penalty": _Range(Real, -100, 100),
    "max_new_tokens": _Range(Integral, 1, MAX_NEW_TOKENS),
    "min_confidence": _Range(Real, 0, 1),
    "n_best": _Range(Integral, 1, 10**9),
    "num_beams": _Range(Integral, 1, MAX_NUM_BEAMS),
    "seed": _Range(Integral, 0, 2**32 - 1),
    "temperature": _Range(Real, 0, 100, excludes_minimum=True),
    "top_k": _Range(Integral, 0, 10**9),
    "top_p": _Range(Real, 0, 1, excludes_minimum=True),
}


def resolve_options(task: Task, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options for `task.predict`. A sampling option turns sampling on, unless `do_sample` is given."""
    check_ranges(options)
    names = {name for name, value in options.items() if value is not None}
    if task.predict_options is not None:
        supported = task.predict_options | {"batch_size"}
        if unsupported := sorted(names - supported):
            listing = ", ".join(sorted(supported))
            raise UserError(f"A {task.name} model does not take the option {unsupported[0]}. It takes {listing}.")
        return {name: options[name] for name in names}
    return {"do_sample": True, **options} if names & SAMPLING_OPTIONS else dict(options)


def check_ranges(options: Mapping[str, Any]) -> None:
    for name, (number_type, minimum, maximum, excludes_minimum) in _RANGES.items():
        if (value := options.get(name)) is None:
            continue
        if isinstance(value, bool) or not isinstance(value, number_type):
            raise UserError(f"{name} must be {'an integer' if number_type is Integral else 'a number'}, not {value!r}.")
        if not minimum <= options[name] <= maximum or (excludes_minimum and value == minimum):
            bounds = f"above {minimum:,} and at most" if excludes_minimum else f"from {minimum:,} to"
            raise UserError(f"{name} must be {bounds} {maximum:,}, not {value}.")
