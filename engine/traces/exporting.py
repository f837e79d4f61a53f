"""Sends spans with OpenTelemetry's exporter, which reads its standard variables itself. It needs the `otel` extra."""

import logging
from collections.abc import Callable, Sequence
from contextvars import ContextVar

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from flowdeck.engine.journal.view import RunView
from flowdeck.engine.traces.spans import Span, trace_id

_SCOPE = InstrumentationScope("flowdeck")
_on_complaint: ContextVar[Callable[[logging.LogRecord], None] | None] = ContextVar("on_complaint", default=None)


def export(view: RunView, spans: Sequence[Span]) -> str | None:
    """Tries once, and gives the reason if the collector did not take them."""
    resource = Resource.create({SERVICE_NAME: "flowdeck"}).merge(OTELResourceDetector().detect())
    exporter, complaints = OTLPSpanExporter(), list[logging.LogRecord]()

    def give_up(record: logging.LogRecord) -> None:
        # The exporter would try again for ten seconds, and the journal keeps the spans anyway.
        complaints.append(record)
        if len(complaints) == 1:
            exporter.shutdown()  # type: ignore[no-untyped-call]

    token = _on_complaint.set(give_up)
    try:
        result = exporter.export([_readable(view, span, resource) for span in spans])
        exporter.shutdown()  # type: ignore[no-untyped-call]
    finally:
        _on_complaint.reset(token)
    if result is SpanExportResult.SUCCESS:
        return None
    statuses = [each for record in complaints for each in record.args or () if isinstance(each, int)]
    return f"the collector answered with status {statuses[0]}" if statuses else "the collector is not available"


def _is_for_the_log(record: logging.LogRecord) -> bool:
    """Keeps the complaints about Flowdeck's own exports off the terminal, and lets a user's program have its own."""
    if on_complaint := _on_complaint.get():
        on_complaint(record)
    return on_complaint is None


logging.getLogger(OTLPSpanExporter.__module__).addFilter(_is_for_the_log)


def _readable(view: RunView, span: Span, resource: Resource) -> ReadableSpan:
    def context(span_id: int) -> SpanContext:
        return SpanContext(trace_id(view), span_id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

    about = span.description
    return ReadableSpan(
        about.name,
        context(span.id),
        None if span.parent is None else context(span.parent),
        resource,
        about.attributes | {"flowdeck.run.id": view.id},
        kind=SpanKind.CLIENT if about.is_client else SpanKind.INTERNAL,
        status=Status(StatusCode.UNSET) if about.error is None else Status(StatusCode.ERROR, about.error or None),
        start_time=round(span.start * 1e9),
        # The clocks of two workers may differ.
        end_time=round(max(span.start, span.end) * 1e9),
        instrumentation_scope=_SCOPE,
    )
