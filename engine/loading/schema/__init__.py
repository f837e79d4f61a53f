"""The JSON Schema of flow files."""
