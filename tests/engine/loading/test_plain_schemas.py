import jsonschema
from hypothesis import given, settings, strategies as st

from flowdeck.engine.loading.check.schemas import schema_fault

KEYS = ["type", "items", "properties", "required", "enum", "minimum", "minItems", "title", "additionalProperties"]
VALUES = st.recursive(
    st.sampled_from(["object", "string", "text", "", -1, 0, 2.5, True, None]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=120)
@given(st.sampled_from(KEYS), VALUES)
def test_the_quick_look_at_a_schema_agrees_with_jsonschema(key, value):
    schema = {"type": "object", key: value}
    validator = jsonschema.Draft202012Validator

    assert (schema_fault(schema) is None) == validator(validator.META_SCHEMA).is_valid(schema)
