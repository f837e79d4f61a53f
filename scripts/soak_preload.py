"""Imports all that a runner of the soak needs, in the process that the runners are forked from."""

import gc
import pkgutil
from importlib import import_module

import flowdeck.engine

_LAYERS = ("api", "runner", "steps", "agents", "execution", "models")

for layer in _LAYERS:
    for found in pkgutil.walk_packages([f"{flowdeck.engine.__path__[0]}/{layer}"], f"flowdeck.engine.{layer}."):
        if not found.name.endswith(("worker", "main")):
            import_module(found.name)
for name in ("tests.support.generated", "jsonschema", "psutil"):
    import_module(name)
gc.freeze()
