"""Runs the application under uvicorn."""

import logging
import signal
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware

from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.inference.api import pipeline
from s2s_hub.serving.app import create_app
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.logging import logger

_MAX_CONNECTIONS = 1000
_SHUTDOWN_TIMEOUT_SECONDS = 30


def serve(
    model: StrPath,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    device: str | None = None,
    int8: bool = False,
    **options: Any,
) -> None:
    """Answer requests until SIGINT or SIGTERM, then finish those in progress. `options` are pipeline defaults."""
    if not 0 <= port <= 65535:
        raise UserError(f"The port must be from 0 to 65535, not {port}.")
    with wrap_errors(f"Cannot listen on {host}, port {port}", OSError):
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        pipe = pipeline(model, device, int8=int8)
        pipe.predict([], **options)  # Validates the options and reads their files before the first request.
        app = create_app(pipe, options)
        address, port = listener.getsockname()[:2]
        url_host = f"[{host}]" if ":" in host else host
        if ip_address(address).is_loopback:  # Against DNS rebinding, by which a web page could reach this server.
            app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", url_host])
        logger.info("Serving %s at http://%s:%d. Press Ctrl-C to stop.", model, url_host, port)
        logger.setLevel(logging.ERROR)  # Warnings quote inputs. Each client gets its own in the response.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            limit_concurrency=_MAX_CONNECTIONS,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        # After its graceful shutdown, uvicorn raises the signal again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
