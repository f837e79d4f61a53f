"""Sends a run's journal to an OpenTelemetry collector, as one trace."""
