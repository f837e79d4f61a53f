"""Tells people, through Apprise, that a run waits for them or has ended."""
