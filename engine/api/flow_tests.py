"""Finding and running NAME.test.yaml files."""

from flowdeck.engine.testing.cases import find_test_files as find_test_files
from flowdeck.engine.testing.running import CaseResult as CaseResult, run_test_file as run_test_file
