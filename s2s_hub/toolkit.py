"""The building blocks of the built-in tasks, for any plugin. `toolkit.pyi` lists them, and each is imported lazily."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("s2s_hub", __file__)
