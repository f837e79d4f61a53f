"""Translates PraisonAI's YAML."""
