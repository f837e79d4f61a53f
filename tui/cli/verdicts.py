"""What `flowdeck test` prints."""

from pathlib import Path
from textwrap import indent

from flowdeck.engine.api.flow_tests import run_test_file
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import count
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.problems import describe_refusal, short_path
from flowdeck.tui.cli.streams import write_report


def run_and_report(files: list[Path]) -> int:
    """A file that cannot be used does not keep the others from running."""
    passed = failed = unusable = 0
    for file in dict.fromkeys(files):
        write_report(short_path(file))
        try:
            results = run_test_file(file)
        except UsageError as error:
            unusable += 1
            write_report(indent(describe_refusal(error), "  "))
            continue
        for result in results:
            write_report(f"  {'✗' if result.misses else '✓'} {result.name}")
            for miss in result.misses:
                write_report(indent(miss, "      "))
        failed += sum(bool(result.misses) for result in results)
        passed += sum(not result.misses for result in results)
    totals = [f"{passed} passed", failed and f"{failed} failed", unusable and f"{count(unusable, 'file')} not run"]
    write_report("\n" + ", ".join(total for total in totals if total))
    if unusable:
        return exit_codes.BAD_USAGE
    return exit_codes.FAILED if failed else exit_codes.OK
