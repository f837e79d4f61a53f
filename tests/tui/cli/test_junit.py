"""`flowdeck test --junit`, read back by junitparser."""

from pathlib import Path

from junitparser import Error, Failure, JUnitXml

from tests.support.yaml_flows import write

FLOW = "steps: [shell: echo hi]"


def test_passes_misses_and_broken_files_are_reported_whatever_their_text(flowdeck):
    cases = r"""
    - name: it works
    - name: "<a> & \"\e[31m\0\" ]]> 日本 \uFFFE"
      replies: {shell: "\x07bell"}
      expect: {output: other}
    """
    for name, text in {"a.test.yaml": cases, "b.test.yaml": "- name: [", "a.yaml": FLOW, "b.yaml": FLOW}.items():
        write(name, text)
    assert flowdeck("test", "--junit", "out/report.xml").code == 2

    report = JUnitXml.fromfile("out/report.xml")
    assert (report.tests, report.failures, report.errors) == (3, 1, 1)
    assert [(suite.name, suite.tests) for suite in report] == [("a.test.yaml", 2), ("b.test.yaml", 1)]
    passed, missed, broken = (case for suite in report for case in suite)
    assert passed.is_passed and passed.time > 0
    assert missed.name == r'<a> & "\x1b[31m\x00" ]]> 日本 \ufffe'
    assert isinstance(missed.result[0], Failure) and "bell" in missed.result[0].text
    assert isinstance(broken.result[0], Error) and "b.test.yaml:" in broken.result[0].text


def test_no_old_report_passes_for_a_new_one_and_no_flow_is_replaced(flowdeck):
    write("report.xml", "old")
    assert flowdeck("test", "--junit", "report.xml").code == 2
    assert JUnitXml.fromfile("report.xml").errors == 1

    write("a.yaml", FLOW)
    write("a.test.yaml", "- name: it works")
    assert "would replace a.yaml" in flowdeck("test", "--junit", "a.yaml").err and Path("a.yaml").read_text() == FLOW
    said = flowdeck("test", "--junit", "a.yaml/report.xml")
    assert (said.code, "cannot be written" in said.err, "1 passed" in said.out) == (2, True, True)
