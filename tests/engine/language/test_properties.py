import operator
import subprocess

from hypothesis import given, settings, strategies as st

from flowdeck.engine import ConditionError, evaluate_condition
from flowdeck.engine.base.data import shorten
from flowdeck.engine.language.commands import build_command, command_problem
from flowdeck.engine.language.placeholders import PlaceholderError, parse_template

OPERATORS = {">": "gt", ">=": "ge", "<": "lt", "<=": "le", "==": "eq", "!=": "ne"}
VARIABLES = {"a": 2, "b": "text", "c": [1, {"d": None}], "d": {"a": 1.5}}
CONDITION_PIECES = (
    """{{ }} {{a}} {{b}} {{c}} {{z}} {{a|x}} {{a/0}} ( ) ' " > >= == != = ! and or not in contains && 1 -2.5"""
)
EXPRESSION_PIECES = """a b c d z 0 1 -1 2.5 1e999 ٣ ² 'x' "%s" '\\N' . , : ( ) [ ] { } + - * / // % ** ~ == < in
    not if else is |join |first |sum |int |round |sort |map( |default( |tojson
    |batch( .split( .format( range( odd none = |"""


def texts_of(pieces):
    """Text that is nearly in the language finds more than arbitrary text does, so it is mostly that."""
    piece = st.sampled_from([*pieces.split(), " ", " ", " ", "\n"])
    return st.lists(piece, max_size=12).map("".join) | st.lists(piece, max_size=7).map(" ".join) | st.text()


operands = st.sampled_from(["a", "b", "c"]) | st.integers(-2, 2)
trees = st.recursive(
    st.tuples(st.just("value"), operands) | st.tuples(st.sampled_from(list(OPERATORS)), operands, operands),
    lambda inner: st.tuples(st.just("not"), inner) | st.tuples(st.sampled_from(["and", "or"]), inner, inner),
    max_leaves=8,
)


def written(tree, around=0):
    """With only the brackets that precedence needs."""
    kind, *parts = tree
    if kind == "value" or kind in OPERATORS:
        return kind.join(f"{{{{{part}}}}}" if isinstance(part, str) else str(part) for part in parts)
    level = ["or", "and", "not"].index(kind)
    text = "not " * (kind == "not") + f" {kind} ".join(written(part, level) for part in parts)
    return f"({text})" if level < around else text


def reference(tree, variables):
    kind, *parts = tree
    if kind in ("and", "or", "not"):
        results = [reference(part, variables) for part in parts]
        return {"and": all(results), "or": any(results), "not": not results[0]}[kind]
    values = [variables.get(part) if isinstance(part, str) else part for part in parts]
    return None not in values and (bool(values[0]) if kind == "value" else getattr(operator, OPERATORS[kind])(*values))


@settings(max_examples=200)
@given(trees, st.dictionaries(st.sampled_from(["a", "b", "c"]), st.integers(-2, 2)))
def test_the_parser_agrees_with_a_simple_reference(tree, variables):
    expected = reference(tree, variables)
    assert evaluate_condition(written(tree), variables) is expected
    assert evaluate_condition(written(tree), {name: str(value) for name, value in variables.items()}) is expected


@settings(max_examples=300)
@given(texts_of(CONDITION_PIECES))
def test_any_text_is_a_condition_or_raises_the_parsers_own_error(text):
    try:
        assert evaluate_condition(text, VARIABLES) in (True, False)
    except ConditionError as error:
        assert str(error)


@given(texts_of(CONDITION_PIECES))
def test_no_value_changes_a_conditions_structure(value):
    variables = {"x": value, "a": 1}
    assert evaluate_condition("{{x}} == {{x}} and '{{x}}' in '<{{x}}>'", variables)
    assert not evaluate_condition("{{x}} and false", variables)
    assert not evaluate_condition("false and {{x}}", variables)
    assert evaluate_condition("{{x}} == secret", variables) == (value.strip() == "secret")


@settings(max_examples=500)
@given(texts_of(EXPRESSION_PIECES))
def test_any_text_is_filled_or_gives_an_error_that_names_its_placeholder(text):
    template = parse_template("{{" + text + "}}")
    try:
        assert isinstance(template.fill(VARIABLES), str)
    except PlaceholderError as error:
        assert any(shorten(str(each)) in str(error) or str(each) in str(error) for each in template.placeholders)


@given(texts_of("{{ }} { } {% {# ' \" a | ."))
def test_the_scanner_loses_no_text(text):
    parts = parse_template(text).parts
    assert "".join("".join(map(str, parts)).split()) == "".join(text.split())
    assert all(parse_template(str(part)).parts == (part,) for part in parts if not isinstance(part, str))


@given(texts_of("{{ }} {{a}} {% 7*7"))
def test_any_value_is_filled_in_as_it_is(value):
    assert parse_template("<{{x}}|{{a}}>").fill({"x": value, "a": 1}) == f"<{value}|1>"


@given(texts_of("""{{a}} ' " ` \\ $ $( ( ) (( ${ } << <<E E # ;"""))
def test_any_command_is_built_or_refused_and_never_holds_a_value(text):
    if command_problem(text) is None:
        assert "VALUE" not in build_command(text, lambda _: "VALUE").argv[2].replace(text, "")


@settings(max_examples=40)
@given(texts_of("""' " ` \\ $ $( ) * ; & | > # ~ true""").filter(lambda text: "\0" not in text))
def test_any_value_reaches_a_command_as_it_is(value):
    command = build_command("""printf '<%s>' {{x}} "{{x}}" '{{x}}'""", lambda _: value)
    assert subprocess.run(command.argv, capture_output=True).stdout == f"<{value}>".encode() * 3
