"""What `flowdeck test` prints."""

from pathlib import Path
from textwrap import indent

from flowdeck.engine.api.flow_tests import find_test_files, run_test_file
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import count
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.junit import JUnitReport
from flowdeck.tui.cli.parameters import find_flow
from flowdeck.tui.cli.problems import describe_refusal, short_path
from flowdeck.tui.cli.streams import write_report


def run_and_report(paths: list[str], junit: Path | None) -> int:
    """The JUnit report is written even if no test is found, so that an earlier one cannot pass for it."""
    if junit and junit.suffix in (".yaml", ".yml", ".py"):
        raise UsageError(f"--junit takes the file to write, and would replace {junit}. Give it a name like report.xml.")
    # A test's function may change the working folder.
    report, junit = JUnitReport(), junit and junit.absolute()
    try:
        places = [Path(written) if Path(written).is_dir() else find_flow(written) for written in paths]
        return _run_files([file for place in places for file in find_test_files(place)], report)
    except BaseException as error:
        report.add_error(" ".join(paths), str(error) or "The tests were interrupted.")
        raise
    finally:
        if junit:
            report.write(junit)


def _run_files(files: list[Path], report: JUnitReport) -> int:
    """A file that cannot be used does not keep the others from running."""
    passed = failed = unusable = 0
    for file in dict.fromkeys(files):
        write_report(short_path(file))
        try:
            results = run_test_file(file)
        except UsageError as error:
            unusable += 1
            write_report(indent(describe_refusal(error), "  "))
            report.add_error(short_path(file), describe_refusal(error))
            continue
        report.add_results(short_path(file), results)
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
