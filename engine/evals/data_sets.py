"""Turns a data file into an eval's cases: what the flow is given for each row, and what is expected of it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import read_value
from flowdeck.engine.base.wording import count, nearest
from flowdeck.engine.evals import exported
from flowdeck.engine.evals.comparing import has_no_answer, is_blank
from flowdeck.engine.evals.request import Case, EvalRequest
from flowdeck.engine.evals.routes import Outline, is_within, name_of
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import agents_of
from flowdeck.engine.flow.steps import Loop, Set, Step
from flowdeck.engine.language.placeholders import PlaceholderError, parse_template
from flowdeck.engine.loading.check.report import Report
from flowdeck.engine.runner.launch import field_for
from flowdeck.engine.steps.data_files import read_rows
from flowdeck.engine.steps.loop_files import columns_read_by
from flowdeck.engine.steps.table_cells import plain_name
from flowdeck.engine.steps.tables import Record

_ROWS_NAMED = 5


class DataSet:
    """Raises UsageError wherever the file, the flow and the request do not fit each other."""

    def __init__(self, flow: AgentFlow, report: Report, outline: Outline, request: EvalRequest, folder: Path) -> None:
        self._flow, self._report, self._outline, self._request = flow, report, outline, request
        self._rows, self.warnings = self._read(folder)
        self._columns = list(dict.fromkeys(column for row in self._rows for column in row))
        self.expect = self._expected_column()
        self._export = exported.Exported.of(self._columns, outline, self.expect)
        self.step, self.field = self._step_and_field()
        self.targets = outline.require(self.step) if self.step else []
        self.shown = [name for name in (self._export.own if self._export else self._columns) if name != self.expect]
        # The flow's own name for each column that it reads.
        self._names = self._names_of_columns()
        self.loops = self._loops_to_feed()
        self._stand_ins = [name for loop in self.loops.values() for name in _source_names(loop) if self._lacks(name)]
        self._require_names()
        self.warnings += self._unused_columns()

    def cases(self) -> list[Case]:
        rows = dict(enumerate(self._rows, 1))
        if self._export:
            rows = {n: {name: exported.as_written(cell) for name, cell in row.items()} for n, row in rows.items()}
        judged_by = self._outputs_for_the_judge()
        stands_on_outputs = self._export and (self._export.expects_an_output or judged_by)
        if stands_on_outputs:
            rows = self._approved(rows)
        for column in [self.expect] if self.expect else judged_by:
            if blank := [number for number, row in rows.items() if has_no_answer(row.get(column))]:
                self.warnings.append(f"Left out, with no value under {column}: {_rows_named(blank)}.")
            for number in blank:
                del rows[number]
        if stands_on_outputs and (unseen := [number for number, row in rows.items() if is_blank(row.get("decision"))]):
            self.warnings.append(f"Nobody reviewed {_rows_named(unseen)}, so what is expected there is model-labelled.")
        if not rows:
            raise UsageError(f"{self._request.data} has no row to score. {' '.join(self.warnings)}")
        return [self._case(number, row) for number, row in rows.items()]

    def _read(self, folder: Path) -> tuple[list[dict[str, Data]], list[str]]:
        request, path = self._request, Path(self._request.data).expanduser()
        wanted = {plain_name(name) for name in (request.expect, *self._report.needed) if name}
        wanted.update(*map(columns_read_by, self._outline.outermost_loops().values()))
        path = path if folder == Path.cwd() else folder / path
        rows, warnings = read_rows(path, sheet=request.sheet, encoding=request.encoding, wanted=wanted)
        if not rows:
            raise UsageError(f"{request.data} has no rows. Put one under the column names for each case.")
        return rows, warnings

    def _column(self, name: str) -> str | None:
        """`subject` also finds `Subject`, as it does in a loop."""
        found = [column for column in self._columns if plain_name(column) == plain_name(name)]
        return name if name in self._columns else found[0] if len(found) == 1 else None

    def _expected_column(self) -> str:
        if not (wanted := self._request.expect):
            return ""
        if column := self._column(wanted):
            return column
        near = nearest(wanted, self._columns)
        advice = f"Did you mean {near!r}?" if near else f"It has: {_listed(self._columns)}."
        raise UsageError(f"{self._request.data} has no column {wanted!r}. {advice}")

    def _step_and_field(self) -> tuple[str, str]:
        step, field = self._request.step, self._request.field
        if self._export and self._export.expects_an_output:
            implied, its_field = exported.step_and_field(self.expect, self._outline)
            if implied and (not step or name_of(step) == implied):
                return step or implied, field or its_field
        return step, field

    def _names_of_columns(self) -> dict[str, str]:
        """An exported output is given only to a flow that needs it by name."""
        names = {}
        for name in ("input", *self._report.inputs, *self._flow.variables):
            column = self._column(name)
            if column in self.shown or (column and column != self.expect and name in ("input", *self._report.needed)):
                names[column] = name
        return names

    def _loops_to_feed(self) -> dict[str, Loop]:
        """Finds the loop whose items the rows are. Branches may each have a copy of it."""
        loops = self._outline.outermost_loops()
        if self.targets:
            loops = {key: loop for key, loop in loops.items() if any(is_within(step, key) for step in self.targets)}
        else:
            loops = {key: loop for key, loop in loops.items() if self._does_work(key)}
        columns, read = set(map(plain_name, self.shown)), set(self._names.values())

        def takes_rows(loop: Loop) -> bool:
            has_its_fields = bool(columns & {*columns_read_by(loop), plain_name(loop.var_name)})
            is_a_batch = loop.over is None or self._export is not None
            # A flow that reads columns itself has other use for them, unless both signs speak for the loop.
            is_read = read - _source_names(loop) if self._export else read
            return (has_its_fields and is_a_batch) if is_read else (has_its_fields or is_a_batch)

        loops = {key: loop for key, loop in loops.items() if takes_rows(loop)}
        bodies = {tuple(map(name_of, self._outline.inside(key))) for key in loops}
        if len(bodies) > 1 and not self.targets:
            raise UsageError(f"A row could be an item of {' or '.join(loops)}. Give --step a step in the one you mean.")
        return loops

    def _does_work(self, loop: str) -> bool:
        steps = (self._outline.steps[key] for key in self._outline.inside(loop))
        return any(any(agents_of(step)) or step.review or not isinstance(step, Set) for step in steps)

    def _lacks(self, name: str) -> bool:
        if name in self._names.values() or name in self._request.variables:
            return False
        if name == "input":
            has_default = self._flow.input is not None or "input" in self._flow.variables | self._flow.inputs
            return self._report.uses_input and not has_default
        return name in self._report.needed

    def _require_names(self) -> None:
        data, given = self._request.data, self._request.variables
        for column in self.shown if not self.loops else self._names:
            if (name := self._names.get(column, column)) in given:
                raise UsageError(f"{name} is a column of {data}, and is also given with --var. Keep one of them.")
        for name in ("input", *self._report.needed):
            if not self._lacks(name) or name in self._stand_ins:
                continue
            if self.expect and self._column(name) == self.expect:
                raise UsageError(
                    f"The flow reads {{{{{name}}}}}, which is the expected column, and is never given to it."
                )
            raise UsageError(
                f"The flow reads {{{{{name}}}}}, and {data} has no such column. It has: {_listed(self._columns)}. "
                f"Rename one, or give every row the same with --var {name}=VALUE.",
                code="missing_input",
            )
        if not self.shown and not self._names:
            raise UsageError(f"{data} has no column to give the flow, so every row would be the same.")

    def _unused_columns(self) -> Iterator[str]:
        """Warns where the scores would look real, though the rows' values do not get to where they are meant for."""
        for name, values in self._request.variables.items():
            written = (each for value in values for each in parse_template(as_text(value)).placeholders)
            if unfilled := next((each for each in written if any(map(self._column, each.names()))), None):
                yield (
                    f"A value of {name} holds {{{{{unfilled.text}}}}}, which is sent as written and not filled from "
                    f"the row. Put it in the flow, beside {{{{{name}}}}}."
                )
        is_read = any(name != "input" or self._report.uses_input for name in self._names.values())
        has_function = any(isinstance(step, Step) and step.executor for step in self._outline.steps.values())
        if not (is_read or has_function or self.loops):
            yield (
                f"The flow reads no column of {self._request.data} ({_listed(self.shown)}), "
                "so every row gets the same prompts."
            )

    def _approved(self, rows: dict[int, dict[str, Data]]) -> dict[int, dict[str, Data]]:
        reasons = {number: reason for number, row in rows.items() if (reason := exported.why_not_approved(row))}
        if reasons:
            self.warnings.append(f"Left out, with no approved output: {exported.tally(list(reasons.values()))}.")
        return {number: row for number, row in rows.items() if number not in reasons}

    def _outputs_for_the_judge(self) -> list[str]:
        """Lists the exported outputs that the judge's text names, which are to it what the expected column would be."""
        if self._export is None:
            return []
        named = {self._column(placeholder.text) for placeholder in parse_template(self._request.judge).placeholders}
        outputs = self._columns[len(self._export.own) : self._columns.index("status")]
        return [column for column in outputs if column in named]

    def _case(self, number: int, row: dict[str, Data]) -> Case:
        values = {column: row[column] for column in self._columns if column in row and column in self.shown}
        case = Case(number=number, values=values | {name: row[name] for name in self._names if name in row})
        case.expected = row.get(self.expect) if self.expect else None
        for loop in self.loops.values():
            is_flat = bool(loop.from_csv)
            has_one_value = list(values) == [loop.var_name] and not is_flat
            is_taken_apart = self._export or has_one_value
            case.item = exported.item_of(values, loop.var_name, is_flat=is_flat) if is_taken_apart else values
            # The loop no longer reads its items from there.
            case.variables |= dict.fromkeys(self._stand_ins, "" if loop.over is None else [case.item])
        try:
            case.variables |= self._variables(case.values)
            case.rule = parse_template(self._request.judge).fill(Record(row))
        except (UsageError, PlaceholderError) as error:
            raise UsageError(f"{self._request.data}, row {number} of the data: {error}") from None
        return case

    def _variables(self, values: dict[str, Data]) -> dict[str, Data]:
        variables = {}
        for column, value in values.items():
            if self.loops and column not in self._names:
                continue
            name = self._names.get(column, column)
            field = field_for(name, self._flow)
            is_text = field.type in ("string", "any") and field.choices is None
            # A blank cell is empty text, and for any other kind of value leaves the default.
            if is_text or not is_blank(value):
                variables[name] = read_value(name, field, value)
        read = (name for name in self._names.values() if name in self._report.needed or name == "input")
        if missing := [name for name in read if name not in variables]:
            raise UsageError(f"it has no value for {', '.join(missing)}.")
        return variables


def _source_names(loop: Loop) -> frozenset[str]:
    if isinstance(loop.over, str) and "{{" not in loop.over:
        return frozenset([loop.over.partition(".")[0]])
    return parse_template(loop.over if isinstance(loop.over, str) else loop.source[1]).names()


def _listed(columns: Iterable[str]) -> str:
    return shorten(", ".join(columns), 300)


def _rows_named(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:_ROWS_NAMED]))
    if len(numbers) > _ROWS_NAMED:
        return f"{count(len(numbers), 'row')} ({listed}, …)"
    return f"{'row' if len(numbers) == 1 else 'rows'} {listed}"
