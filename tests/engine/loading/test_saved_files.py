"""Flow files as people save and type them."""

from pathlib import Path

import pytest

from flowdeck.engine import FlowError, load_flow, parse_flow

CLEAN = "name: Café 日本\nagents:\n  作家:\n    instructions: |\n      One.\n      Two.\nsteps:\n  - agent: 作家\n"


def saved(data):
    Path("flow.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_flow("flow.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        f"# note\n---\n{CLEAN}...\n",
        f"---\n---\n{CLEAN}---\n",
        CLEAN.replace("name: ", "name:\t").replace("steps:", "steps:  \t"),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(text):
    assert saved(text) == parse_flow(text) == parse_flow(CLEAN)


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"", 1, "is empty"),
        (b"# only a comment\n", 1, "is empty"),
        (b"- agent: a\n", 1, "holds a list"),
        (CLEAN.encode("utf-16"), 1, "not UTF-8"),
        (CLEAN.encode("utf-16-le"), 1, "not UTF-8"),
        ("steps:\n  - action: Café\n".encode("cp1252"), 1, "not UTF-8 text (see line 2)"),
        ("steps:\n\t- action: Go\n", 2, "indented with a tab"),
        ("steps:\n  - name: n\n\xa0\xa0\xa0\xa0action: Go\n", 3, "only looks like a space"),
        ("name:\xa0Notes\nsteps: [{action: Go}]\n", 1, "only looks like a space"),
        (f"```yaml\n{CLEAN}```\n", 1, "Markdown"),
        (f"{CLEAN}---\n{CLEAN}", 9, "second document"),
        ("steps:\n  - action: {{input}} and more\n", 2, "quotes around a value that has {{...}}"),
        ("steps:\n  - {action: Write {{input}}}\n", 2, "quotes around a value that has {{...}}"),
        ("steps:\n  - action: Note: this\n", 2, "quotes around text that has `: `"),
        ('steps:\n  - action: "Go\n  - action: On\n', 2, "never closed"),
        ('steps:\n  - action: "C:\\Users"\n', 2, "backslash"),
        ("steps:\n  - action: *bold*\n", 2, "quotes"),
        ("steps:\n  - action: \x1b[1m\n", 2, "U+001B"),
        ("steps: !!python/object/apply:os.getcwd []\n", 1, "tag"),
        ("steps: &self [*self]\n", 1, "No anchor &self"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(data, line, cause):
    with pytest.raises(FlowError) as raised:
        saved(data)
    assert (raised.value.problems[0].file, raised.value.problems[0].line) == ("flow.yaml", line)
    assert cause in str(raised.value)


@pytest.mark.parametrize("text", ["1.10", "007", "1e3", "0x1F", "1_000", "12:30", "2026-01-02", "no", "ON"])
def test_text_stays_as_it_was_typed(text):
    flow = parse_flow(f"""
        name: {text}
        input: {text}
        inputs:
          typed: {{type: string, default: '{text}'}}
          chosen:
            choices:
              - {text}
            default: {text}
        steps:
          - route:
              {text}:
                - shell:
                    - {text}
    """)
    [(key, [shell])] = flow.steps[0].routes.items()
    assert {flow.name, flow.input, key, *shell.command, *(given.default for given in flow.inputs.values())} == {text}


def test_a_value_that_could_be_meant_two_ways_warns():
    flow = parse_flow("variables: {version: 1.10, loud: no, id: 007, n: 2.5, lands: [NO, SE]}\nsteps: [{action: Go}]")
    assert flow.variables == {"version": "1.10", "loud": False, "id": "007", "n": 2.5, "lands": ["NO", "SE"]}
    assert [problem.message.split(".  ")[0][:20] for problem in flow.origin.warnings] == [
        "1.10 is kept as text",
        "no is read as false.",
    ]


def test_a_schema_has_numbers_and_words_where_each_is_meant():
    flow = parse_flow("""
        steps:
          - action: Go
            output_json:
              type: object
              additionalProperties: no
              required: [on, 2026]
              properties:
                on: {type: string, enum: [yes, 1.10, 3], description: 5}
                2026: {type: [number, null], minimum: 0.50}
    """)
    assert flow.steps[0].output_json == {
        "type": "object",
        "additionalProperties": False,
        "required": ["on", "2026"],
        "properties": {
            "on": {"type": "string", "enum": ["yes", "1.10", "3"], "description": "5"},
            "2026": {"type": ["number", "null"], "minimum": 0.5},
        },
    }


def test_a_placeholder_alone_needs_no_quotes():
    flow = parse_flow("steps:\n  - action: {{ input }}\n  - shell: [echo, {{a.b}}]\n")
    assert (flow.steps[0].action, flow.steps[1].command) == ("{{ input }}", ["echo", "{{a.b}}"])


def test_text_that_a_hash_cuts_short_warns():
    [warning] = parse_flow("steps:\n  - action: Close issue #12\n  - action: Go on  # a note\n").origin.warnings
    assert (warning.line, warning.column) == (2, 25)


def test_anchors_and_merge_keys_work():
    flow = parse_flow("x-base: &base {role: R, goal: G}\nagents: {a: {<<: *base, goal: H}, b: *base}\nsteps: [a, b]")
    assert [(step.agent.id, step.agent.role, step.agent.goal) for step in flow.steps] == [
        ("a", "R", "H"),
        ("b", "R", "G"),
    ]
