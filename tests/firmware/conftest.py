import pytest

from hebbfuse.board import connection, installer, raw_repl


@pytest.fixture
def patience(monkeypatch):
    """The host's time-outs go by the wall clock, which an emulated board lags."""
    for module in (connection, raw_repl):
        monkeypatch.setattr(module, "PATIENCE_S", 60.0)
    monkeypatch.setattr(installer, "RESTART_S", 180.0)
