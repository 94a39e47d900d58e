"""Small recurrent sequence models that train in minutes on a CPU and behave like any Hugging Face model.

Importing this package loads neither torch nor transformers. The models are registered with the Auto classes
when transformers is imported, whether before or after. `__init__.pyi` lists the public names.
"""

from importlib import import_module

import lazy_loader
from wrapt import register_post_import_hook

from s2s_hub.utils.lazy_imports import is_torch_installed

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if is_torch_installed():
    register_post_import_hook(lambda _: import_module(f"{__name__}.models"), "transformers")
    register_post_import_hook(
        lambda _: import_module(f"{__name__}.inference.transformers_pipeline"), "transformers.pipelines"
    )
