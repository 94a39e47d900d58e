"""`serve` and `serve_locally`. They load the models before importing Gradio, so that a wrong path fails quickly."""

import os
import tempfile
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from s2s_hub.errors import UserError
from s2s_hub.persistence.loading import load_model
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    import gradio as gr

    from s2s_hub.demo import app, model_wrapper, server
else:
    app = lazy_import("s2s_hub.demo.app")
    model_wrapper = lazy_import("s2s_hub.demo.model_wrapper")
    server = lazy_import("s2s_hub.demo.server")


def serve(
    *models: StrPath,
    examples: StrPath | None = None,
    title: str | None = None,
    port: int | None = None,
    device: str | None = None,
    block: bool = True,
) -> gr.Blocks:
    """Start a demo that is safe to publish: it offers only the `examples` that `push --example` wrote, and no training.

    It listens on 127.0.0.1 unless GRADIO_SERVER_NAME is set, as it is in a Space.
    """
    demo_models = _load_models(models, device)
    if examples:
        for model in demo_models:
            model.examples = model.load_examples(Path(examples))
    return server.launch(app.build_app(demo_models, title), port, block)


def serve_locally(
    *models: StrPath, port: int | None = None, train: bool = False, device: str | None = None, block: bool = True
) -> gr.Blocks:
    """Start `s2s-hub demo`, which listens on loopback only and offers validation rows as examples."""
    if "SPACE_ID" in os.environ:
        raise UserError("`s2s-hub demo` is for the local machine. In a Space, call s2s_hub.demo.serve.")
    if port is not None and port > 65535:
        raise UserError(f"--port must be from 1 to 65535, not {port}.")
    demo_models = _load_models(models or [entry_points(group="s2s_hub.demo")["quickstart"].load()()], device)
    with tempfile.TemporaryDirectory() as temporary_directory:  # Gradio copies example images into its cache.
        for index, model in enumerate(demo_models):
            model.examples = model.load_validation_examples(Path(temporary_directory, str(index)))
        blocks = app.build_app(demo_models, train=train, device=device)
    return server.launch(blocks, port, block, loopback_only=True, accepts_corpora=train)


def _load_models(models: Sequence[StrPath], device: str | None) -> list[model_wrapper.DemoModel]:
    """Name each model by the last component of its path or id, so that the page reveals no local path."""
    loaded_models = list(map(load_model, models))
    names = [Path(os.path.abspath(model)).name for model in models]
    return [
        model_wrapper.DemoModel(loaded, f"{name} ({number})" if names.count(name) > 1 else name, device)
        for number, (loaded, name) in enumerate(zip(loaded_models, names, strict=True), 1)
    ]
