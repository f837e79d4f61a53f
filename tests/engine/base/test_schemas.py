import pytest

from flowdeck.engine.base.schemas import json_in, schema_problem


def test_a_pattern_that_python_cannot_read_leaves_the_rest_checked():
    schema = {"properties": {"name": {"pattern": r"^\p{L}+$"}, "code": {"pattern": "^[A-Z]+$"}}}

    assert schema_problem({"name": "Åsa", "code": "SE"}, schema) is None
    assert schema_problem({"name": "Åsa", "code": "se"}, schema).startswith("code: ")


@pytest.mark.parametrize("schema", [{"required": True}, {"type": "thing"}, {"$ref": "#/nowhere"}, {"properties": []}])
def test_a_broken_schema_fits_nothing(schema):
    assert schema_problem({}, schema).startswith("the schema itself is broken")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('Here it is:\n```json\n{"a": 1}\n```', {"a": 1}),
        ('The answer {in short} is {"a": 1}.', {"a": 1}),
        ('{"list": [{"a": 1}, ', None),
        ('{score: 9, "earlier": {"score": 2}}', None),
        ('[{"a": "]"}, // the next\n {"a": 2}] and then [3]', [3]),
        ('{{"a": 1}}', {"a": 1}),
        ("- [ ] write\n- [x] send", None),
        ("[ ]", []),
    ],
)
def test_json_is_found_in_an_untidy_reply_but_not_inside_a_broken_value(text, found):
    assert next(json_in(text), None) == found
