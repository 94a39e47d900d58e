"""Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop training."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def catch_stop_signals(grace_seconds: float = math.inf) -> Iterator[threading.Event]:
    """Yield an event that the first signal sets.

    A further signal is ignored for `grace_seconds`, and after that raises `KeyboardInterrupt`.
    """
    stop_event, grace_deadline = threading.Event(), math.inf

    def request_stop(*_: object) -> None:
        nonlocal grace_deadline
        if time.monotonic() > grace_deadline:
            raise KeyboardInterrupt
        grace_deadline = min(grace_deadline, time.monotonic() + grace_seconds)
        stop_event.set()

    signals = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it.
        signals.append(signal.SIGHUP)
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {number: signal.signal(number, request_stop) for number in signals if is_main_thread}
    try:
        yield stop_event
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
