"""The HTTP server's settings: address, size limits, middleware and theme."""

import os
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from s2s_hub.errors import UserError
from s2s_hub.utils.logging import logger

_MAX_REQUEST_BYTES, _MAX_CORPUS_BYTES = 50 << 20, 500 << 20


def launch(
    blocks: gr.Blocks, port: int | None, block: bool, loopback_only: bool = False, accepts_corpora: bool = False
) -> gr.Blocks:
    max_bytes = _MAX_CORPUS_BYTES if accepts_corpora else _MAX_REQUEST_BYTES
    middleware = [Middleware(RequestBodyLimitMiddleware, max_body_size=max_bytes)]
    if loopback_only:  # Prevents DNS rebinding.
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]))
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Some of Gradio's telemetry ignores `analytics_enabled`.
    try:
        blocks.launch(
            server_name="127.0.0.1" if loopback_only else None,
            server_port=port,
            share=False,
            max_file_size=max_bytes,
            app_kwargs={"middleware": middleware},
            theme=_create_theme(),
            css_paths=Path(__file__).with_name("style.css"),
            footer_links=["api"],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise UserError(f"The demo cannot listen on {f'port {port}' if port else 'a port'}. Try --port.") from error
    logger.info("The demo is at %s. Ctrl-C ends it.", blocks.local_url.rstrip("/"))
    if block:
        blocks.block_thread()
    return blocks


def _create_theme() -> gr.themes.Base:
    """System fonts need no download, and cover the scripts that the user reads."""
    fonts = [gr.themes.Font(name) for name in ("system-ui", "sans-serif")]
    theme = gr.themes.Base(primary_hue="indigo", neutral_hue="slate", radius_size="lg", font=fonts)
    return theme.set(body_text_color_subdued="*neutral_500")
