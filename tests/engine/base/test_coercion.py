import pytest

from flowdeck.engine.base.coercion import coerce
from flowdeck.engine.base.schemas import parse_json

INTEGER, TEXT = {"type": "integer"}, {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}


def either(*schemas):
    return {"anyOf": [*schemas, {"type": "null"}]}


def converted(value, schema):
    return coerce({"a": value}, {"properties": {"a": schema}, "$defs": {"row": {"properties": {"n": INTEGER}}}})


@pytest.mark.parametrize(
    ("value", "schema", "meant"),
    [
        ("3", INTEGER, 3),
        (" -3.0", either(INTEGER), -3),
        ("0.5", {"type": "number"}, 0.5),
        ("False", {"type": "boolean"}, False),
        ("null", either(INTEGER), None),
        (17, TEXT, "17"),
        ("2", {"enum": [1, 2]}, 2),
        ("Celsius", {"type": "string", "enum": ["celsius", "kelvin"]}, "celsius"),
        ('["a", "b"]', TEXTS, ["a", "b"]),
        ("a.txt", either(TEXTS), ["a.txt"]),
        ('[{"n": "1"}]', either({"type": "array", "items": {"$ref": "#/$defs/row"}}), [{"n": 1}]),
        (["1", 2, "3"], either({"type": "array", "items": INTEGER}), [1, 2, 3]),
    ],
)
def test_a_value_with_one_reading_is_converted(value, schema, meant):
    assert repr(converted(value, schema)) == repr({"a": meant})


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        ("3", either(INTEGER, TEXT)),
        ("3", either(INTEGER, TEXTS)),
        ("3.5", INTEGER),
        ("1,000", INTEGER),
        ("010", INTEGER),
        ("NaN", {"type": "number"}),
        ("1", {"type": "boolean"}),
        (True, INTEGER),
        (1.1, TEXT),
        ({"b": 1}, TEXT),
        ("a, b", TEXTS),
        ("ab", {"enum": ["Ab", "aB"]}),
        ("3", {"type": "thing"}),
    ],
)
def test_any_other_is_left_as_it_is(value, schema):
    assert repr(converted(value, schema)) == repr({"a": value})


def test_null_stands_for_an_argument_that_is_left_out():
    assert converted(None, INTEGER) == {}


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"a": NaN}', "[1e999]", "[" * 100_000])
def test_json_that_would_change_in_reading_is_refused(text):
    with pytest.raises(ValueError, match=r"two values|not a number|too deeply"):
        parse_json(text)
