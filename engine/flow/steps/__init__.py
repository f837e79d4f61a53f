"""The kinds of step. YAML and Python build these same objects.

Each module holds some models, which it names in `__all__`, and their records, which it lists in `KINDS`.
"""

# ruff: noqa: F403

from flowdeck.engine.flow.steps.base import BaseStep as BaseStep
from flowdeck.engine.flow.steps.branching import *
from flowdeck.engine.flow.steps.control import *
from flowdeck.engine.flow.steps.loops import *
from flowdeck.engine.flow.steps.loops import FailurePolicy as FailurePolicy
from flowdeck.engine.flow.steps.pauses import *
from flowdeck.engine.flow.steps.sequence import *
from flowdeck.engine.flow.steps.sequence import StepList as StepList, to_step as to_step
from flowdeck.engine.flow.steps.task_graph import *
from flowdeck.engine.flow.steps.work import *
