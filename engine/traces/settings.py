"""Reads the standard OpenTelemetry variables that say whether to trace, and how much."""

from collections.abc import Mapping
from importlib.util import find_spec

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def is_wanted(environment: Mapping[str, str]) -> bool:
    exporters = (_word(environment, "OTEL_TRACES_EXPORTER") or "otlp").replace(",", " ").split()
    is_on = _word(environment, "OTEL_SDK_DISABLED") != "true" and "otlp" in exporters
    return is_on and bool(_of_traces(environment, "ENDPOINT"))


def wants_content(environment: Mapping[str, str]) -> bool:
    return _word(environment, _CAPTURE) in ("true", "span_only", "span_and_event")


def obstacle(environment: Mapping[str, str]) -> str | None:
    """Says why no trace can be sent from here."""
    if not _is_installed():
        return "Traces need an extra: in Flowdeck's clone, pip install '.[otel]'"
    if not _of_traces(environment, "ENDPOINT").startswith(("http://", "https://")):
        return f"{ENDPOINT} must start with http:// or https://."
    if _of_traces(environment, "PROTOCOL") not in ("", "http/protobuf"):
        return "Traces go as http/protobuf, usually to port 4318. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that."
    return None


def _is_installed() -> bool:
    try:
        return find_spec("opentelemetry.exporter.otlp.proto.http") is not None
    except ImportError:
        return False


def _of_traces(environment: Mapping[str, str], setting: str) -> str:
    own, shared = f"OTEL_EXPORTER_OTLP_TRACES_{setting}", f"OTEL_EXPORTER_OTLP_{setting}"
    return _word(environment, own) or _word(environment, shared)


def _word(environment: Mapping[str, str], name: str) -> str:
    return environment.get(name, "").strip().lower()
