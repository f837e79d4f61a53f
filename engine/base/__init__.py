"""Helpers that know nothing of flows or runs."""
