"""One module for each protocol: how it writes a request, and how it reads a reply."""
