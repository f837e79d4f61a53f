"""Finds a flow's problems without running it."""
