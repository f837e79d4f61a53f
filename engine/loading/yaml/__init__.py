"""Reads YAML into flow models, keeping the position of each value."""
