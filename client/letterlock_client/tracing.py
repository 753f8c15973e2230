"""W3C trace context, between a hub and a program's own OpenTelemetry, if it has any."""

import re
import sys
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress

_TRACEPARENT = re.compile(
    r"(?!ff)(?P<version>[0-9a-f]{2})-(?!0{32})(?P<trace>[0-9a-f]{32})-(?!0{16})(?P<span>[0-9a-f]{16})"
    r"-(?P<flags>[0-9a-f]{2})(?P<more>-.*)?"
)


def validated(traceparent: str | None) -> str | None:
    """In the form of version 00. One that is malformed counts as absent, as the standard asks."""
    found = _TRACEPARENT.fullmatch(traceparent.strip()) if traceparent else None
    if found is None or (found["more"] and found["version"] == "00"):
        return None
    return f"00-{found['trace']}-{found['span']}-{found['flags']}"


def headers() -> dict[str, str]:
    """Name the program's current span. One that has not imported OpenTelemetry has none."""
    if "opentelemetry.trace" not in sys.modules:
        return {}
    from opentelemetry import trace

    if not (span := trace.get_current_span().get_span_context()).is_valid:
        return {}
    return {"traceparent": f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"}


def within(traceparent: str | None) -> AbstractContextManager[object]:
    """The program's spans become children of this one. Without OpenTelemetry it does nothing."""
    if traceparent:
        with suppress(ImportError):
            from opentelemetry import context
            from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

            parent = TraceContextTextMapPropagator().extract({"traceparent": traceparent}, context.get_current())
            (stack := ExitStack()).callback(context.detach, context.attach(parent))
            return stack
    return nullcontext()
