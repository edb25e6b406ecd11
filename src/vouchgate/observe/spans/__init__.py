"""Traces as OpenTelemetry spans. This file decides whether, and imports none of it until then."""

import logging
import os
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vouchgate.observe.spans.export import Exporter

log = logging.getLogger(__name__)

_PROTOCOL = "http/protobuf"


def open_exporter() -> "Exporter | None":
    """As the `OTEL_*` variables say, unless the host program has set a tracer provider."""
    if _setting("SDK_DISABLED") == "true":
        return None
    is_hosted = _host_has_provider()
    names = [] if is_hosted else _exporter_names()
    if not (is_hosted or names):
        return None
    capture = _setting("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
    try:
        from vouchgate.observe.spans.export import Exporter

        return Exporter(names, with_text=capture in ("true", "span_only", "span_and_event"))
    except ImportError:
        _warn(
            "The OTEL_* variables ask for spans, which need the `otel` extra. In a checkout of"
            ' vouchgate, run `uv sync --extra otel` or `pip install ".[otel]"`.'
        )
    except Exception as error:  # noqa: BLE001  # the SDK's refusals have no one class
        _warn(f"No spans are sent, because an OTEL_* variable is wrong: {error}")
    return None


def _host_has_provider() -> bool:
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and not isinstance(
        api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider
    )


def _exporter_names() -> list[str]:
    default = "otlp" if _setting("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT") else ""
    names = {name.strip() for name in (_setting("TRACES_EXPORTER") or default).split(",")}
    if unknown := ", ".join(sorted(names - {"otlp", "console", "none", ""})):
        _warn(f"No spans are sent to {unknown}. Run `export OTEL_TRACES_EXPORTER=otlp`.")
    protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL") or _PROTOCOL
    if "otlp" in names and protocol != _PROTOCOL:
        names.remove("otlp")
        _warn(
            f"No spans are sent over {protocol}. Run `export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL="
            f"{_PROTOCOL}`, and give the collector's HTTP endpoint, usually on port 4318."
        )
    return sorted(names & {"otlp", "console"})


def _setting(*names: str) -> str:
    """The first of these variables that is set."""
    values = (os.environ.get(f"OTEL_{name}", "").strip().lower() for name in names)
    return next(filter(None, values), "")


@cache
def _warn(message: str) -> None:
    """Once, however many gates the process opens."""
    log.warning("%s", message)
