"""The public functions, and the client that every front end uses."""
