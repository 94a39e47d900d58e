"""Resolves the options of a `generate()` call from its arguments and the generation configs."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from transformers import GenerationConfig


def resolve_generation_options(
    saved_config: GenerationConfig,
    generation_config: GenerationConfig | None,
    kwargs: dict[str, Any],
    fast_path_defaults: Mapping[str, Any],
) -> SimpleNamespace | None:
    """Return the value of each key of `fast_path_defaults`, or `None` if the call sets any other option.

    `kwargs` override `generation_config`, which overrides `saved_config`. `kwargs` is updated in place to override the
    saved defaults that conflict with it, so that it can be passed on to the stock `generate()`.
    """
    if generation_config is None:
        _override_conflicting_defaults(kwargs)
    options = _merge_options(saved_config, generation_config, kwargs)
    return SimpleNamespace(**{**fast_path_defaults, **options}) if options.keys() <= fast_path_defaults.keys() else None


def _override_conflicting_defaults(kwargs: dict[str, Any]) -> None:
    if kwargs.get("do_sample") or kwargs.get("streamer") is not None:
        kwargs.setdefault("num_beams", 1)
    if kwargs.get("max_new_tokens") is not None:
        kwargs.setdefault("max_length", None)
    elif kwargs.get("max_length") is not None:
        kwargs["max_new_tokens"] = None


def _merge_options(
    saved_config: GenerationConfig, generation_config: GenerationConfig | None, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Omits the values that have no effect: `None`, `use_cache=True`, and `False` for any other option."""
    options = {
        name: value
        for config in filter(None, (saved_config, generation_config))
        for name, value in vars(config).items()
        if value is not None and not name.startswith("_") and name != "transformers_version"
    }
    options |= kwargs
    if options.get("top_k", 0) is None:  # An explicit `None` disables top-k filtering, whose default is 50.
        options["top_k"] = 0 if options.get("do_sample") else None
    return {name: value for name, value in options.items() if value is not None and value is not (name == "use_cache")}
