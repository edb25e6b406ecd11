import sys

import pytest

from vouchgate.observe import spans

ENDPOINT = {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({}, None),
        ({"SERVICE_NAME": "mine"}, None),
        (ENDPOINT | {"SDK_DISABLED": "TRUE"}, None),
        (ENDPOINT | {"TRACES_EXPORTER": "none"}, None),
        (ENDPOINT, "uv sync --extra otel"),
        ({"TRACES_EXPORTER": "otlp"}, "uv sync --extra otel"),
        ({"TRACES_EXPORTER": "zipkin"}, "OTEL_TRACES_EXPORTER=otlp"),
        (ENDPOINT | {"EXPORTER_OTLP_PROTOCOL": "grpc"}, "PROTOCOL=http/protobuf"),
    ],
)
def test_what_cannot_be_done_gets_one_warning(monkeypatch, caplog, variables, advice):
    monkeypatch.setitem(sys.modules, "vouchgate.observe.spans.export", None)  # as without the extra
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    spans._warn.cache_clear()
    assert [spans.open_exporter(), spans.open_exporter()] == [None, None]
    assert [advice in message for message in caplog.messages] == ([True] if advice else [])
