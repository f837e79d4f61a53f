"""Reads PDF, Word and Excel files and images. Each library is imported when its kind of file is met."""
