"""Hand committed spans to OpenTelemetry's SDK, which sends them from a thread of its own and drops what cannot go.

The provider is private. As the global one it would also get the libraries' spans, and those quote what they carry.
"""

import threading
import time
from collections.abc import Sequence
from importlib.metadata import version

import structlog
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator, RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision

from letterlock_hub import traces
from letterlock_hub.store.spans import Span

log = structlog.get_logger(__name__)

LAST_EXPORT_SECONDS = 1.0

_KINDS = {
    "create": trace.SpanKind.PRODUCER,
    "receive": trace.SpanKind.CLIENT,
    "process": trace.SpanKind.CONSUMER,
    "settle": trace.SpanKind.CLIENT,
    "send": trace.SpanKind.CLIENT,
    "call": trace.SpanKind.CLIENT,
}


class OtlpTracer:
    def __init__(self, endpoint: str, node: str) -> None:
        release = version("letterlock")
        ours = Resource({"service.name": "letterlock", "service.version": release, "service.instance.id": node})
        resource = Resource.create(ours.merge(OTELResourceDetector().detect()).attributes)
        self._random, self._named = RandomIdGenerator(), _NamedIds()
        # The variables' sampler decides when a span is named, which can be long before it is recorded.
        self._sampler = TracerProvider(resource=resource, shutdown_on_exit=False).sampler
        self._provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._named)
        self._collector = _Collector(OTLPSpanExporter(endpoint))
        self._provider.add_span_processor(BatchSpanProcessor(self._collector))
        self._tracer = self._provider.get_tracer("letterlock", release)

    def start(self, parent: str | None) -> str:
        trace_id = int(traces.trace_id(parent), 16) if parent else self._random.generate_trace_id()
        is_sampled = self._sampler.should_sample(_under(parent), trace_id, "").decision is Decision.RECORD_AND_SAMPLE
        return f"00-{trace_id:032x}-{self._random.generate_span_id():016x}-{is_sampled:02x}"

    def committed(self, spans: Sequence[Span]) -> None:
        now = time.monotonic()
        try:
            for span in spans:
                self._record(span, ended_at=span.ended_at + now - span.noted_at)
        except Exception:  # The transaction stands, and its caller must hear so.
            log.exception("traces.not_recorded")

    def close(self) -> None:
        """Give the last spans a moment, unless the collector is known not to take them."""
        last_export = threading.Thread(target=self._provider.shutdown, name="last-export", daemon=True)
        last_export.start()
        last_export.join(0 if self._collector.is_failing else LAST_EXPORT_SECONDS)

    def _record(self, span: Span, ended_at: float) -> None:
        messaging = {
            "messaging.system": "letterlock",
            "messaging.operation.type": span.stage,
            "messaging.operation.name": span.name.partition(" ")[0],
        }
        attributes = {**({} if span.stage == "call" else messaging), "error.type": span.error, **span.attributes}
        self._named.traceparent = span.own
        recorded = self._tracer.start_span(
            span.name,
            _under(span.parent),
            _KINDS[span.stage],
            {name: value for name, value in attributes.items() if value is not None},
            [trace.Link(_context_of(link)) for link in span.links],
            start_time=int(span.began_at * 1e9),
        )
        if span.error:
            recorded.set_status(trace.StatusCode.ERROR, span.error)
        recorded.end(int(ended_at * 1e9))


class _NamedIds(IdGenerator, threading.local):
    """Gives a span the ids that the database, and its children, already know it by."""

    traceparent: str

    def generate_trace_id(self) -> int:
        return int(traces.trace_id(self.traceparent), 16)

    def generate_span_id(self) -> int:
        return int(traces.span_id(self.traceparent), 16)


class _Collector(SpanExporter):
    """Remembers how the latest export went."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter
        self.is_failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = self._exporter.export(spans)
        was_failing, self.is_failing = self.is_failing, result is not SpanExportResult.SUCCESS
        if self.is_failing:
            log.warning("traces.dropped", spans=len(spans))
        elif was_failing:
            log.info("traces.resumed")
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()


def _context_of(traceparent: str) -> trace.SpanContext:
    trace_id, span_id = int(traces.trace_id(traceparent), 16), int(traces.span_id(traceparent), 16)
    return trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(traces.is_sampled(traceparent)))


def _under(parent: str | None) -> Context:
    return trace.set_span_in_context(trace.NonRecordingSpan(_context_of(parent)), Context()) if parent else Context()
