# The repository is a sample. The first case is also what `--rehearse` plays.

- name: a failing test goes back to the coder
  input: &issue Postcodes from Boston lose their first digit when they are imported.
  pace: 24
  tools:
    search_files: "importer/columns.py:8:    if cell.isdigit():"
    edit_file: Edited importer/columns.py.
  replies:
    command: pytest -q
    baseline: &green {exit_code: 0, stdout: 41 passed in 0.52s, stderr: ""}
    planner:
      - call: {search_files: {query: isdigit}}
      - |-
        **Cause.** `importer/columns.py:8` turns every cell of digits into a number, so `02134` becomes `2134`.

        1. Keep a cell that starts with `0` as text.
        2. Add `test_leading_zeros` to `tests/test_columns.py`.
    coder:
      - call:
          edit_file:
            path: importer/columns.py
            old_text: "if cell.isdigit():"
            new_text: 'if cell.isdigit() and not cell.startswith("0"):'
      - Cells that start with a zero now stay text.
      - Cells with a leading zero now stay text, and a plain `0` is still a number.
    tests:
      - error: "FAILED tests/test_columns.py::test_zero - assert '0' == 0\n1 failed, 41 passed"
      - 42 passed
    review: &approved {approved: true, reason: The cause is fixed and tested.}
  answers: {plan: approve, implement: approve}
  expect:
    prompts: {planner: [first digit, It passes now], coder: [stay text, "assert '0' == 0"]}
    output: {contains: is still a number}

- name: the reviewer's objection goes back too
  input: *issue
  replies:
    command: make test
    baseline: {exit_code: 2, stdout: "FAILED test_postcode", stderr: ""}
    review: [{approved: false, reason: The failing test was deleted.}, *approved]
  answers: {plan: approve}
  expect:
    prompts: {planner: FAILED test_postcode, coder: The failing test was deleted.}
    calls: 5

- name: nothing is changed before the plan is approved
  input: *issue
  replies: {command: pytest -q, baseline: *green}
  expect: {status: waiting, calls: 1}

- name: a person decides once three fixes have not helped
  input: *issue
  replies: {command: pytest -q, baseline: *green, tests: {error: 1 failed}}
  answers: {plan: approve}
  expect: {status: waiting, calls: 5}

- name: a test command that cannot run costs nothing
  input: *issue
  replies: {command: pytest -q, baseline: {exit_code: 127, stdout: "", stderr: "pytest: not found"}}
  expect: {status: failed, error: "pytest: not found", calls: 0}

- name: no test command is found
  input: *issue
  replies: {command: ""}
  expect: {status: failed, error: --var test=, calls: 0}
