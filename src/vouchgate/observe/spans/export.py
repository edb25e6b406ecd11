"""Hand a finished trace to OpenTelemetry, as spans with the times that it recorded."""

import asyncio
import threading
import time
from collections.abc import Callable
from importlib.metadata import version

from opentelemetry import context, propagate
from opentelemetry.trace import (
    Span,
    SpanKind,
    StatusCode,
    TracerProvider,
    get_tracer,
    set_span_in_context,
)

from vouchgate.observe.spans.attributes import (
    Attributes,
    of_call,
    of_entry,
    of_request,
    operation_of,
)
from vouchgate.observe.spans.messages import messages_of
from vouchgate.trace.trace import Trace

FLUSH_SECONDS = 3  # a dead collector delays a shutdown by no more


class Exporter:
    """With no `names` of exporters, the spans go to the host program's provider."""

    def __init__(self, names: list[str], *, with_text: bool) -> None:
        self.with_text = with_text
        self._shut_down: Callable[[], None] | None = None
        provider = None
        if names:
            provider, self._shut_down = _own_provider(names)
        self._tracer = get_tracer("vouchgate", version("vouchgate"), provider)

    def export(self, trace: Trace) -> None:
        """It only queues them."""
        arrived = time.time_ns() - round(trace.now() * 1e9)

        def at(seconds: float | None) -> int:
            return arrived + round((seconds or 0) * 1e9)

        def child(
            name: str, kind: SpanKind, attributes: Attributes, started: float | None, seconds: float
        ) -> None:
            span = self._tracer.start_span(name, inside, kind, attributes, start_time=at(started))
            _end(span, attributes, at((started or 0) + seconds))

        # A request from Python still has its caller's context, and so the caller's span.
        parent = propagate.extract(trace.incoming.headers, context.get_current())
        attributes, operation = of_request(trace), operation_of(trace)
        root = self._tracer.start_span(
            f"{operation} {trace.route.id}", parent, SpanKind.SERVER, attributes, start_time=arrived
        )
        if not root.is_recording():
            return
        inside = set_span_in_context(root, parent)
        for part in (trace, trace.shadow) if trace.shadow else (trace,):
            for entry in part.entries:
                found = of_entry(entry, part)
                if entry.skipped:
                    root.add_event("skipped", found, at(entry.started))
                else:
                    child(str(entry.stage), SpanKind.INTERNAL, found, entry.started, entry.seconds)
        for call in trace.calls:
            found = of_call(call, trace)
            child(f"{operation} {call.model}", SpanKind.CLIENT, found, call.started, call.seconds)
        if self.with_text:
            root.set_attributes(messages_of(trace))
        _end(root, attributes, at(trace.seconds))

    async def close(self) -> None:
        """Send what is queued. The host program's provider is the host's to flush."""
        if self._shut_down:
            flushing = threading.Thread(target=self._shut_down, name="spans", daemon=True)
            flushing.start()
            await asyncio.to_thread(flushing.join, FLUSH_SECONDS)


def _end(span: Span, attributes: Attributes, nanoseconds: int) -> None:
    if "error.type" in attributes:
        span.set_status(StatusCode.ERROR)
    span.end(nanoseconds)


def _own_provider(names: list[str]) -> tuple[TracerProvider, Callable[[], None]]:
    """The SDK reads the endpoint, the headers and the sampler from the environment."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk import trace as sdk
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    service = OTELResourceDetector().detect().attributes.get("service.name") or "vouchgate"
    resource = Resource.create({"service.name": service})
    provider = sdk.TracerProvider(resource=resource, shutdown_on_exit=False)
    for name in names:
        exporter = OTLPSpanExporter() if name == "otlp" else ConsoleSpanExporter()
        provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider, provider.shutdown
