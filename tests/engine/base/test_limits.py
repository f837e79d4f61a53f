import re
from pathlib import Path

from flowdeck.engine.base import limits

# For each limit, how its row in docs/limits.md starts.
ROWS = {
    "MAX_DOCUMENT_BYTES": "A document, an image or a workbook",
    "MAX_UNPACKED_BYTES": "What a Word file or a workbook unpacks to",
    "MAX_WORKBOOK_CELLS": "Cells that are read from a workbook",
    "MAX_PDF_PAGES": "Pages of a PDF file",
    "MAX_DOCUMENT_IMAGES": "Scanned pages of one file",
    "MAX_IMAGE_PIXELS": "Pixels of an image",
    "MAX_IMAGE_SIDE": "An image's longer side as it is sent",
    "MAX_READER_SECONDS": "Processor time to read a PDF or Word file",
    "MAX_READER_BYTES": "Memory to read one, on Linux",
    "MAX_ATTACHED_FILES": "Files that a step or a run attaches",
    "MAX_FLOW_FILE_BYTES": "A flow, team or test file",
    "MAX_YAML_DEPTH": "YAML nesting",
    "MAX_YAML_VALUES": "Values in a YAML file",
    "MAX_YAML_CHARS": "Characters in a YAML file",
    "MAX_STEP_DEPTH": "Steps within steps",
    "MAX_STEPS": "Steps in a flow",
    "MAX_TEAM_SIZE": "Members of a team",
    "MAX_ITEM_FILE_BYTES": "A loop's",
    "MAX_OUTPUT_BYTES": "One output",
    "MAX_EXPRESSION_CHARS": "One placeholder or condition",
    "MAX_CONDITION_DEPTH": "Brackets and `not`",
    "MAX_EXPRESSION_WORK": "Characters and items that one expression",
    "EXPRESSION_WORK_FACTOR": "More of them",
    "MAX_NUMBER_DIGITS": "A whole number",
    "MAX_TOOL_RESULT_CHARS": "A tool's result",
    "MAX_CALLS_AT_ONCE": "Calls of one turn",
    "MAX_PROGRESS_SECONDS": "For how long an MCP server's progress",
    "MAX_LISTED_LINES": "Lines from `list_files`",
    "MAX_SEARCH_SECONDS": "A search with a regular expression",
    "MAX_REGEX_REPEATS": "The product of its counted repeats",
    "MAX_FETCH_BYTES": "A fetched body",
    "MAX_NAMED_FILES": "Files of one command",
    "MAX_WATCHED_FILES": "Files of the working folder",
    "MAX_REDIRECTS": "Redirects",
    "MAX_FETCH_SECONDS": "One request of a fetch",
    "MAX_EVAL_RUNS": "The runs of an eval",
    "MAX_REQUEST_BYTES": "A request's body",
    "MAX_REQUEST_SECONDS": "Time for that body",
    "MAX_PAGE_CHARS": "A review or an output that a page shows",
    "MAX_PAGE_EDIT_CHARS": "An output that a page can edit",
    "MAX_WRONG_TOKENS": "Different wrong tokens",
    "MAX_SESSION_DAYS": "A browser's session",
    "MAX_NAME_CHARS": "The name of a token's holder",
}


def test_each_limit_has_its_own_row_in_the_manual_with_its_value():
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text(encoding="utf-8")
    listed = []
    for what, figure, megabytes in re.findall(r"^\| (.+) \| ([\d,]+)( MB)?[a-z ]* \|$", page, re.MULTILINE):
        name = next((name for name, start in ROWS.items() if what.startswith(start)), f"not in ROWS: {what}")
        listed.append((name, int(figure.replace(",", "")) << (20 if megabytes else 0)))

    assert sorted(listed) == sorted((name, value) for name, value in vars(limits).items() if name.isupper())
