"""What a rehearsal uses where its script is silent."""

import math
from dataclasses import dataclass, replace

from flowdeck.engine.base.data import Data

# From this depth on only what is required is filled in, so that a schema that holds itself comes to an end.
_LEAN_DEPTH = 4
_DEEPEST = 24
_MOST_VALUES = 10_000
_FORMATS = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T12:00:00Z",
    "time": "12:00:00Z",
    "duration": "PT1H",
    "email": "rehearsal@example.com",
    "uri": "https://example.com/rehearsal",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def sample_of(schema: Data) -> Data:
    """A value that fits the schema, as far as its common keywords go. A `pattern` needs `examples` or a `default`."""
    return _Sampler(schema).sample(schema, _Spot())


@dataclass(frozen=True)
class _Spot:
    name: str = "value"
    depth: int = 0
    # The place in a list, which keeps its items apart.
    index: int = 0

    def inside(self, name: str, index: int | None = None) -> "_Spot":
        return _Spot(name, self.depth + 1, self.index if index is None else index)


class _Sampler:
    def __init__(self, root: Data) -> None:
        self._root = root
        self._left = _MOST_VALUES

    def sample(self, schema: Data, spot: _Spot) -> Data:
        self._left -= 1
        if spot.depth > _DEEPEST or self._left < 0:
            return None
        schema = schema if isinstance(schema, dict) else {}
        if (plainer := self._unfold(schema, spot)) is not None:
            return self.sample(plainer, replace(spot, depth=spot.depth + 1))
        if listed := _listed_values(schema):
            return listed[spot.index % len(listed)]
        match _kind_of(schema, spot):
            case "object":
                return self._object(schema, spot)
            case "array":
                return self._array(schema, spot)
            case "integer" | "number" as kind:
                return _number(schema, kind, spot.index)
            case "boolean":
                return spot.index % 2 == 0
            case "null":
                return None
        text = _FORMATS.get(schema.get("format"), f"[rehearsal {spot.name}]")
        return text.ljust(min(int(schema.get("minLength", 0)), _MOST_VALUES), ".")[: schema.get("maxLength")]

    def _unfold(self, schema: dict[str, Data], spot: _Spot) -> dict[str, Data] | None:
        """The schema with one reference or combination worked into it, if it has any."""
        keyword = next((keyword for keyword in ("$ref", "allOf", "anyOf", "oneOf") if schema.get(keyword)), None)
        if keyword is None:
            return None
        parts = [self._target(schema["$ref"])] if keyword == "$ref" else schema[keyword]
        if keyword in ("anyOf", "oneOf"):
            parts = [{"type": "null"}] if spot.depth >= _LEAN_DEPTH and {"type": "null"} in parts else parts[:1]
        merged = {key: value for key, value in schema.items() if key != keyword}
        for part in (part for part in parts if isinstance(part, dict)):
            # A second reference would take the place of the first.
            merged = _merge(merged, self._target(part["$ref"]) if "$ref" in part and "$ref" in merged else part)
        return merged

    def _target(self, reference: str) -> dict[str, Data]:
        target = self._root
        for part in reference.split("/")[1:]:
            target = target.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}

    def _object(self, schema: dict[str, Data], spot: _Spot) -> dict[str, Data]:
        properties, other = schema.get("properties", {}), schema.get("additionalProperties")
        optional = [key for key in properties if properties[key] is not False and spot.depth < _LEAN_DEPTH]
        keys = dict.fromkeys([*optional, *schema.get("required", ())])
        return {key: self.sample(properties.get(key, other), spot.inside(key)) for key in keys}

    def _array(self, schema: dict[str, Data], spot: _Spot) -> list[Data]:
        first = schema.get("prefixItems", [])
        wanted = max(schema.get("minItems", 0), len(first), int(spot.depth < _LEAN_DEPTH))
        count = int(min(wanted, schema.get("maxItems", math.inf), max(self._left, 0)))
        items = [*first, *[schema.get("items")] * count][:count]
        return [self.sample(item, spot.inside(f"{spot.name} {n + 1}", n)) for n, item in enumerate(items)]


def _merge(one: dict[str, Data], other: dict[str, Data]) -> dict[str, Data]:
    merged = one | other
    if "properties" in merged:
        merged["properties"] = one.get("properties", {}) | other.get("properties", {})
    if "required" in merged:
        merged["required"] = [*one.get("required", ()), *other.get("required", ())]
    return merged


def _listed_values(schema: dict[str, Data]) -> list[Data]:
    if "const" in schema:
        return [schema["const"]]
    default = [schema["default"]] if "pattern" in schema and "default" in schema else []
    return list(schema.get("enum") or schema.get("examples") or default)


def _kind_of(schema: dict[str, Data], spot: _Spot) -> str:
    implied = "object" if schema.keys() & {"properties", "required"} else "array" if "items" in schema else "string"
    kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type", implied)]
    if "null" in kinds and spot.depth >= _LEAN_DEPTH:
        return "null"
    return next((kind for kind in kinds if kind != "null"), "null")


def _number(schema: dict[str, Data], kind: str, index: int) -> float:
    """The allowed value nearest to 1, or to 2 for a list's second item."""
    above, below = schema.get("exclusiveMinimum", -math.inf), schema.get("exclusiveMaximum", math.inf)
    low, high = max(schema.get("minimum", -math.inf), above), min(schema.get("maximum", math.inf), below)
    step: float = schema.get("multipleOf", 1)
    nearest = math.ceil(min(max(1, low), high) / step)
    for number in ((nearest + offset) * step for offset in (index, index + 1, 0, -1)):
        if low <= number <= high and above < number < below:
            return number
    middle: float = (low + high) / 2
    return round(middle) if kind == "integer" else middle
