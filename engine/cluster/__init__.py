"""Runs on several machines. Temporal queues, retries and keeps time; the journal in PostgreSQL holds all else."""

from importlib.util import find_spec

from flowdeck.engine.base.errors import UsageError

if not (find_spec("temporalio") and find_spec("psycopg")):
    raise UsageError("Running on Temporal needs an extra: in Flowdeck's clone, pip install '.[temporal]'")
