"""The function step of support-triage.yaml, and those that stored runs of release 0.1's ticket-batch still call."""

import csv
import io
from pathlib import Path

from flowdeck.engine import WorkflowContext

NO_POLICY = "None was given, so promise no refund, date or exception."


def read_policy(context: WorkflowContext) -> str:
    path = context.variables["policy_file"]
    return (context.folder / Path(path).expanduser()).read_text(encoding="utf-8-sig") if path else NO_POLICY


def as_csv(context: WorkflowContext) -> str:
    """Each ticket's own columns, and what became of it."""
    rows, text = [_row(**record) for record in context.variables["records"]], io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _row(ticket: dict[str, str], triage: dict[str, str], reply: str) -> dict[str, str]:
    outcome = "approved" if reply else "spam" if triage["kind"] == "spam" else "rejected"
    added = {"triage_urgency": triage["urgency"], "triage_outcome": outcome, "triage_reply": reply}
    return {column: _as_text(cell) for column, cell in (ticket | added).items()}


def _as_text(cell: str) -> str:
    """A spreadsheet would run a customer's cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
