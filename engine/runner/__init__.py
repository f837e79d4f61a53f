"""Hosts, launches, answers, exports and prunes runs."""
