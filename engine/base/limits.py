"""Sizes past which Flowdeck refuses. All are far above real use; docs/limits.md lists them."""

MAX_STEP_DEPTH = 32
MAX_OUTPUT_BYTES = 32 * 1024 * 1024
MAX_EXPRESSION_CHARS = 2_000
MAX_CONDITION_DEPTH = 50
# The characters and items that one expression may handle, and how many more for each one in the data that it reads.
MAX_EXPRESSION_WORK = 2_000_000
EXPRESSION_WORK_FACTOR = 20
MAX_NUMBER_DIGITS = 1_000
MAX_TOOL_RESULT_CHARS = 30_000
# The calls of one turn that run at the same time.
MAX_CALLS_AT_ONCE = 16
# For how long an MCP server's progress reports extend a call's timeout.
MAX_PROGRESS_SECONDS = 3_600
MAX_LISTED_LINES = 1_000
# For `search_files` with a regular expression: its time, and the product of its counted repeats.
MAX_SEARCH_SECONDS = 10
MAX_REGEX_REPEATS = 100_000
MAX_FETCH_BYTES = 5 * 1024 * 1024
MAX_REDIRECTS = 10
MAX_FETCH_SECONDS = 30

# What a rerun looks at: the files of one command or function, and those of the working folder.
MAX_NAMED_FILES = 500
MAX_WATCHED_FILES = 2_000

# Flow files.
MAX_FLOW_FILE_BYTES = 4 * 1024 * 1024
MAX_YAML_DEPTH = 150
# Both count what aliases stand for, each time that they are used.
MAX_YAML_VALUES = 250_000
MAX_YAML_CHARS = 16 * 1024 * 1024
# Counts an included flow's steps each time that it is included.
MAX_STEPS = 50_000
# Counts the members of teams within the team.
MAX_TEAM_SIZE = 1_000
MAX_ITEM_FILE_BYTES = 256 * 1024 * 1024

# Documents and images.
MAX_DOCUMENT_BYTES = 50 * 1024 * 1024
# What a Word file or a workbook unpacks to.
MAX_UNPACKED_BYTES = 100 * 1024 * 1024
MAX_WORKBOOK_CELLS = 2_000_000
MAX_PDF_PAGES = 1_000
# Scanned pages and pictures, each of which goes to the model as an image.
MAX_DOCUMENT_IMAGES = 50
MAX_IMAGE_PIXELS = 64_000_000
# A longer side is scaled down. Every provider takes this much.
MAX_IMAGE_SIDE = 2_000
MAX_READER_SECONDS = 30
MAX_READER_BYTES = 1024 * 1024 * 1024
MAX_ATTACHED_FILES = 100

MAX_EVAL_RUNS = 100_000

# `flowdeck serve`.
MAX_REQUEST_BYTES = 2 * 1024 * 1024
MAX_REQUEST_SECONDS = 30
MAX_PAGE_CHARS = 1_000_000
# A form sends a character as up to 12 bytes.
MAX_PAGE_EDIT_CHARS = 150_000
MAX_WRONG_TOKENS = 20
MAX_SESSION_DAYS = 30
MAX_NAME_CHARS = 100
