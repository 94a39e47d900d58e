"""The Gradio demo."""

from s2s_hub.demo.api import serve, serve_locally

__all__ = ["serve", "serve_locally"]
