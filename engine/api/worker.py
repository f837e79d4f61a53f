"""Serving a cluster's queue. Importing it raises UsageError if the `temporal` extra is missing."""

from flowdeck.engine.cluster.worker import serve as serve
