"""The judge, which is a flow of one step. Its runs are journaled and shared like those of the rows."""

from flowdeck.engine.agents.judging import VERDICT
from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.evals.request import Case, EvalRequest
from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.journal.events import EVERY_AGENT, Options
from flowdeck.engine.language import prompts


def judge_flow(flow: AgentFlow) -> AgentFlow:
    """It has the flow's own model, which no combination replaces."""
    judge = Agent(id="judge", instructions=prompts.JUDGE)
    step = Step(agent=judge, action="{{input}}", output_json=VERDICT)
    return AgentFlow(name=f"Judge of {flow.title}", model=flow.model, steps=[step])


def judge_options(request: EvalRequest, eval_id: str) -> Options:
    return Options(eval_id=eval_id, models={EVERY_AGENT: request.judge_model} if request.judge_model else {})


def judge_input(case: Case, output: Data) -> str:
    """It says nothing of the combination, so the same answer gets the same verdict under each."""
    task = "\n".join(f"{name}: {as_text(value)}" for name, value in case.values.items())
    return prompts.JUDGE_WORK.format(rule=case.rule, task=task, result=as_text(output))
