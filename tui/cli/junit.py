"""The results of `flowdeck test` as JUnit XML, which CI servers show."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from flowdeck.engine.api.flow_tests import CaseResult
from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import reason_of

# XML has no way to hold most of these, and the rest could steer a terminal that shows the report.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


class JUnitReport:
    """A test file is a suite. One that cannot be used is a suite with one case, which has an error."""

    def __init__(self) -> None:
        self._root = Element("testsuites", name="flowdeck test")

    def add_results(self, file: str, results: list[CaseResult]) -> None:
        suite = SubElement(self._root, "testsuite", name=_as_text(file))
        for result in results:
            case = _add_case(suite, result.name, result.seconds)
            if result.misses:
                _add_problem(case, "failure", "\n".join(result.misses))

    def add_error(self, file: str, problem: str) -> None:
        suite = SubElement(self._root, "testsuite", name=_as_text(file))
        _add_problem(_add_case(suite, "the tests can be read", 0), "error", problem)

    def write(self, path: Path) -> None:
        for group in (self._root, *self._root):
            for total, tag in _COUNTED.items():
                group.set(total, str(len(list(group.iter(tag)))))
            group.set("time", f"{sum(float(case.attrib['time']) for case in group.iter('testcase')):.3f}")
        # The usual schema has it only on a suite.
        del self._root.attrib["skipped"]
        indent(self._root)
        try:
            write_atomically(path, tostring(self._root, encoding="utf-8", xml_declaration=True) + b"\n")
        except OSError as error:
            raise UsageError(f"The report cannot be written to {path}: {reason_of(error)}.") from error


def _add_case(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(suite, "testcase", name=_as_text(name), classname=suite.attrib["name"], time=f"{seconds:.3f}")


def _add_problem(case: Element, tag: str, text: str) -> None:
    text = _as_text(text)
    SubElement(case, tag, message=shorten(text, 200)).text = text


def _as_text(text: str) -> str:
    return _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)
