"""Where Flowdeck keeps its own files."""

import os
from pathlib import Path


def home() -> Path:
    if folder := os.environ.get("FLOWDECK_HOME"):
        return Path(folder).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("flowdeck")
