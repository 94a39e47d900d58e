import signal

import pytest

from s2s_hub.training.signals import catch_stop_signals


def test_repeated_signals_are_ignored_during_grace_period():
    previous_handler = signal.getsignal(signal.SIGINT)
    with catch_stop_signals() as stop_event:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGINT):
            signal.raise_signal(number)
    assert stop_event.is_set()
    assert signal.getsignal(signal.SIGINT) is previous_handler


def test_signal_after_grace_period_aborts():
    with catch_stop_signals(grace_seconds=-1):
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
