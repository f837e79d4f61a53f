"""Scores a flow on a data file, under each combination of models and variables."""
