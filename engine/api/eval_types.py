"""What a front end needs to ask for an eval and to draw one. Importing it is cheap."""

from flowdeck.engine.evals.reading import EvalFollower as EvalFollower
from flowdeck.engine.evals.request import EvalRequest as EvalRequest
from flowdeck.engine.evals.results import (
    FINISHED as FINISHED,
    EvalCell as EvalCell,
    EvalRow as EvalRow,
    EvalScore as EvalScore,
    Evaluation as Evaluation,
    Verdict as Verdict,
)
