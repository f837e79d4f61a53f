"""Takes the place of the world in a plan: lists each effect and question, and gives a stand-in for what comes of it."""

from flowdeck.engine.execution.earlier_answers import items_around
from flowdeck.engine.execution.effects import Action, Effect, Outcome, guards_of
from flowdeck.engine.execution.file_watch import ready_files
from flowdeck.engine.execution.frame import Dialect, Frame
from flowdeck.engine.execution.pauses import Question
from flowdeck.engine.execution.planner import Unknown
from flowdeck.engine.execution.reuse_decision import Decision
from flowdeck.engine.execution.run import Run
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Answered
from flowdeck.engine.journal.rerun_plan import PlanEntry
from flowdeck.engine.runner.planning import reasons, stand_ins
from flowdeck.engine.runner.planning.costs import FREE, Costs, Estimate
from flowdeck.engine.runner.planning.entries import Entries, Verdict
from flowdeck.engine.runner.planning.file_changes import FileChanges, built_in_name, has_tools_that_act
from flowdeck.engine.runner.planning.reasons import Before
from flowdeck.engine.runner.planning.watches import StepWatch, worst

# These change nothing and reach nothing but the folder, so a plan carries them out.
_LOCAL_TOOLS = ("read_file", "list_files", "search_files", "ask_user", "recall_result")
_ABOUT_FILES = ("file", "put_back", "not_on_disk", "file_changed_later", "after_change")
_ABOUT_CODE = ("source", "code", "captured")
# How many more calls an agent with tools is taken to make, where the earlier run does not tell.
_USUAL_FURTHER_CALLS = 3


class ClosedGate:
    def __init__(self, run: Run, entries: Entries, costs: Costs, changes: FileChanges) -> None:
        assert run.earlier
        self._earlier, self._entries, self._costs, self._changes = run.earlier, entries, costs, changes
        # Unlike the run's own, these also hide the keys that the person wrote.
        self._keys = run.environment.secrets()
        # The tool calls whose confirmation counts only together with their result.
        self._confirmed: set[str] = set()
        # While a guard is being asked: the verdict on what it guards.
        self._guarded: tuple[Verdict, str] | None = None
        self._made_up_replies: set[str] = set()
        self._fixed: set[str] = set()
        self._last_calls: dict[str, tuple[Effect, Before]] = {}

    async def effect(
        self, watch: StepWatch, frame: Frame, effect: Effect, decision: Decision, action: Action
    ) -> Outcome | None:
        node = frame.node
        before = self._earlier.attempt_at(frame.address, effect.name)
        record = decision.earlier or (before[1].ended if before else None)
        # A step writes its file whichever way its conversation goes.
        reach = watch.reach if effect.kind == "write" else watch.reach_of(node)
        if effect.kind == "read" or (built_in_name(effect) in _LOCAL_TOOLS and not frame.run.script):
            return await self._read(watch, frame, effect, action, stand_ins.earlier_outcome(effect, record))
        files = None if frame.run.script else self._changes.seen_by(node, effect, record)
        given = worst(watch.given_to(node), _unseen_reads(frame, effect))
        if effect.call:
            self._last_calls[frame.address] = effect, before
        verdict, why, diff, cause = self._judge(frame, effect, decision, before, reach, given, files)
        about = (watch.read and _as_written(watch, frame, effect)) or reasons.about(frame, effect, self._keys)
        entry = PlanEntry(address=frame.address, kind=effect.kind, why=why, about=about, diff=diff)
        if verdict == "reused":
            self._entries.add(verdict, entry)
            return None
        # What another item gave here would pass for that item's result, and take its answers and its later calls.
        fits = decision.earlier or (before and items_around(before[0]) == items_around(node))
        outcome = stand_ins.earlier_outcome(effect, record) if fits and decision.action != "reuse" else None
        is_made_up = outcome is None and decision.action != "reuse"
        if is_made_up and effect.kind == "model":
            self._make_up_one_reply(frame)
        await self._ask_first(frame, effect, decision, verdict, cause)
        estimate = self._estimate(effect, before)
        self._entries.add(verdict, entry, estimate)
        self._note_files(watch, frame, effect, decision, before)
        if effect.kind != "write":
            text = cause.text if cause else f"the new result of {frame.address}"
            unknown = Unknown(text, is_made_up)
            self._add_what_may_follow(watch, frame, effect, estimate if is_made_up else FREE, unknown)
            watch.note_result(node, unknown, leads_on=effect.kind == "model")
        return stand_ins.made_up_outcome(effect) if is_made_up else outcome

    def answer(self, watch: StepWatch, frame: Frame, question: Question, carried: Answered | None) -> Answered:
        node = frame.node
        is_in_a_call = node.kind == "tool"
        reach = watch.reach_of(node) if is_in_a_call else watch.reach
        given = watch.given_to(node)
        if is_in_a_call and carried and question.kind == "confirm":
            self._confirmed.add(frame.address)
            return carried
        # A step's own condition, or a gate's, may yet keep the question from being asked.
        is_conditional = watch.step.condition is not None or (question.gate and question.gate.when is not None)
        verdict: Verdict = "maybe"
        if self._guarded:
            verdict, why = self._guarded
        elif cause := reach or (given if is_conditional else None):
            why = f"whether it is asked depends on {cause.text}"
        elif given and (carried or (given.is_made_up and self._may_carry(frame, question))):
            why = f"what it shows depends on {given.text}"
        elif carried:
            return carried
        else:
            verdict, why = "again", self._why_asked(frame, question)
        self._entries.add(verdict, PlanEntry(address=frame.address, kind=question.kind, why=why))
        if question.kind != "confirm":
            unknown = (given or reach) if carried else Unknown(f"the answer at {frame.address}", is_made_up=True)
            assert unknown
            watch.note_result(node, unknown, leads_on=False)
        return carried if carried and not carried.drop else stand_ins.assumed_answer(question)

    def put_back(self, frame: Frame, name: str) -> None:
        why = "it is put back as it was at this point of the earlier run"
        self._entries.add("maybe", PlanEntry(address=frame.address, kind="write", why=why, about=name))
        self._changes.add(frame.node, name)

    def _judge(
        self,
        frame: Frame,
        effect: Effect,
        decision: Decision,
        before: Before,
        reach: Unknown | None,
        given: Unknown | None,
        files: Unknown | None,
    ) -> tuple[Verdict, str, str, Unknown | None]:
        """Gives the verdict, its reason, a diff, and the unknown that a `maybe` follows from."""
        if reach:
            verdict, why, diff, _ = self._judge(frame, effect, decision, before, None, given, files)
            whether = f"whether it runs depends on {reach.text}"
            return "maybe", f"{whether}; {why}" if verdict == "again" else whether, diff, reach
        if decision.action == "reuse":
            cause = given or files
        elif decision.reason in _ABOUT_FILES:
            cause = files
        else:
            is_a_guess = given and given.is_made_up and decision.reason in ("request", "variable")
            cause = given if is_a_guess and not reasons.other_model(effect, before) else None
        if cause:
            is_a_question = not given and not effect.repeatable and not (effect.files and effect.files.writes)
            upshot = "; after a change, you choose whether it runs" if is_a_question else ""
            return "maybe", f"it depends on {cause.text}{upshot}", "", cause
        if decision.action == "reuse":
            return "reused", decision.why, "", None
        if decision.action == "ask":
            return "maybe", f"you choose whether it runs, since {decision.why}", "", None
        return "again", *reasons.why_again(frame, effect, decision, before, self._keys), None

    async def _read(
        self, watch: StepWatch, frame: Frame, effect: Effect, action: Action, earlier: Outcome | None
    ) -> Outcome:
        ready_files(frame, effect.files)
        changed = self._changes.seen_by(frame.node, effect, None)
        # The rerun may yet change the file. What the model was told before keeps its conversation on record.
        outcome = earlier if changed and earlier and effect.kind == "tool" else await action()
        if changed:
            is_missing = outcome.error is not None
            watch.note_result(frame.node, Unknown(changed.text, is_missing and not earlier), leads_on=False)
            outcome = (earlier or outcome) if is_missing else outcome
        why, about = "it only reads, and always reads afresh", reasons.about(frame, effect, self._keys)
        self._entries.add("reads", PlanEntry(address=frame.address, kind=effect.kind, why=why, about=about))
        return outcome

    async def _ask_first(
        self, frame: Frame, effect: Effect, decision: Decision, verdict: Verdict, cause: Unknown | None
    ) -> None:
        """Lists the questions that come before an effect that is not reused."""
        if decision.action == "ask":
            entry = PlanEntry(address=frame.address, kind="in_flight", why=decision.why)
            self._entries.add("maybe" if cause else "again", entry)
        why = f"a yes covers only what is reused, and {frame.address} {'runs' if verdict == 'again' else 'may run'}"
        if frame.address in self._confirmed or frame.node.note(notes.ALLOWED):
            self._entries.add(verdict, PlanEntry(address=frame.address, kind="confirm", why=why))
        self._guarded = verdict, why
        try:
            for guard in guards_of(frame, effect) + (frame.scope.guards if _is_outside(effect) else ()):
                await guard(frame)
        finally:
            self._guarded = None

    def _may_carry(self, frame: Frame, question: Question) -> bool:
        return not frame.scope.fresh and self._earlier.answers.has_any(frame.node, question.name)

    def _why_asked(self, frame: Frame, question: Question) -> str:
        if question.kind == "in_flight":
            return "it was cut off in the earlier run"
        if frame.scope.fresh:
            return "`--from` has it asked afresh"
        nodes = (view.nodes.get(frame.address) for view in self._earlier.views)
        pauses = (pause for node in nodes if node for pause in reversed(node.pauses))
        asked = next((pause for pause in pauses if pause.opened.name == question.name), None)
        if asked is None:
            return "the earlier run did not ask it"
        if asked.opened.fingerprint != question.fingerprint:
            return "what it shows has changed"
        if asked.answer is None or asked.answer.action == "timeout":
            return "nobody answered it in the earlier run"
        if asked.answer.action == "reject":
            return "it was rejected before"
        return "a yes covers only what is reused" if frame.node.kind == "tool" else "its answer was for another item"

    def _make_up_one_reply(self, frame: Frame) -> None:
        """A leader that wants more than an answer would go on asking up to its cap."""
        if frame.address in self._made_up_replies:
            raise frame.fail("it cannot be followed further")
        self._made_up_replies.add(frame.address)

    def _estimate(self, effect: Effect, before: Before) -> Estimate:
        if effect.call is None:
            return FREE
        if not _is_outside(effect):
            return self._costs.of_call(effect.call, before)
        usage = before[1].ended.usage if before and before[1].ended else None
        return self._costs.of_outside_agent(effect.request["model"], usage)

    def _note_files(self, watch: StepWatch, frame: Frame, effect: Effect, decision: Decision, before: Before) -> None:
        if frame.run.script:
            return
        if effect.kind != "model":
            ready_files(frame, effect.files)
        record = decision.earlier or (before[1].ended if before else None)
        is_same_code = record and record.error is None and record.source == effect.source
        self._changes.add_effect(
            frame.node, effect, record if is_same_code and decision.reason not in _ABOUT_CODE else None
        )
        may_call_others = effect.call is not None and effect.call.tools and has_tools_that_act(watch.step)
        may_name_another = effect.kind == "write" and watch.read and "{{" in watch.step.output_file
        if may_call_others or may_name_another:
            self._changes.add(frame.node)

    def _add_what_may_follow(
        self, watch: StepWatch, frame: Frame, effect: Effect, unseen: Estimate, unknown: Unknown
    ) -> None:
        """Lists the work that a new result may lead to, where the earlier one led to none."""
        step, at = watch.step, watch.frame
        if effect.call and (effect.call.tools or _is_outside(effect)) and not watch.reach_of(frame.node):
            is_leader = frame.node.kind == "team"
            why = f"{'the work that it hands out' if is_leader else 'the tools that it calls'} may differ"
            entry = PlanEntry(address=frame.address, kind="delegation" if is_leader else "tool", why=why)
            self._entries.add("maybe", entry, FREE if _is_outside(effect) else unseen * _USUAL_FURTHER_CALLS)
        fixes = step.max_fixes if isinstance(step, Step) and frame.node.kind == "check" else 0
        if fixes and (last := self._last_calls.get(at.address)) and at.address not in self._fixed:
            self._fixed.add(at.address)
            why, about = "its work so far is reused, but a check that fails sends it back", last[0].request["model"]
            entry = PlanEntry(address=at.address, kind="model", why=why, about=about)
            self._entries.add("maybe", entry, self._estimate(*last) * fixes)


def _is_outside(effect: Effect) -> bool:
    """Says whether it is a turn of an outside agent, which calls its tools by itself."""
    return effect.kind == "model" and effect.files is not None


def _as_written(watch: StepWatch, frame: Frame, effect: Effect) -> str:
    """Gives a command or a file's name with its placeholders, where those were filled with stand-ins."""
    if effect.kind == "shell" and effect.name == "command":
        return frame.plan.about
    return watch.step.output_file if effect.kind == "write" else ""


def _unseen_reads(frame: Frame, effect: Effect) -> Unknown | None:
    """Another library's steps are handed earlier outputs by ways that a scope does not see."""
    return worst(*frame.scope.unknowns.values()) if isinstance(frame.flow, Dialect) else None
