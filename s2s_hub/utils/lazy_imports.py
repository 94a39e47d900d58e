"""Deferred imports, which keep torch, transformers and datasets out of the inference path."""

from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        return resolve_name(f"{self.__name}:{attribute}")


class _LazyAttribute:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, *_: object) -> Any:
        return resolve_name(self.name)


def lazy_import(name: str) -> Any:
    """Return a proxy that imports the module `name` when one of its attributes is read.

    To keep its types, import the module under `if TYPE_CHECKING:` and assign the proxy under `else:`.
    """
    return _LazyModule(name)


def is_torch_installed() -> bool:
    """Distinguish the full distribution from the runtime, without importing torch."""
    return find_spec("torch") is not None


def deferred(name: str) -> Any:
    """Return a class attribute that resolves to `module:object` when it is read."""
    return _LazyAttribute(name)


def delegated(name: str) -> Any:
    """Return a static method that imports and calls `module:function`."""
    return staticmethod(lambda *args, **kwargs: resolve_name(name)(*args, **kwargs))
