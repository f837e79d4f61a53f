"""Whom a flow tells when a run needs a person, or ends."""

from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field

from flowdeck.engine.base.notice_addresses import DEFAULT_OCCASIONS, Occasion, names_in
from flowdeck.engine.flow.base import Part


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Addresses: TypeAlias = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
_Occasions: TypeAlias = Annotated[
    list[Occasion], BeforeValidator(_listed, json_schema_input_type=list[Occasion] | Occasion)
]


class Notify(Part):
    """Apprise addresses, and the events that they hear of."""

    # An address may hold a key, which no message should show.
    to: _Addresses = Field(min_length=1, repr=False)
    on: _Occasions = Field(default=list(DEFAULT_OCCASIONS), min_length=1)
    content: bool = False

    @property
    def key_names(self) -> list[str]:
        """The variables that its addresses name."""
        return sorted({name for address in self.to for name in names_in(address)})


def _notify(value: Any) -> Any:
    if isinstance(value, dict):
        # A YAML 1.1 library reads a bare `on` as true.
        return {"on" if key is True else key: item for key, item in value.items()}
    if isinstance(value, str | list | tuple):
        return {"to": value} if value else None
    return value


# One address, a list of them, or a map of options.
OptionalNotify = Annotated[Notify | None, BeforeValidator(_notify, json_schema_input_type=Notify | list[str] | str)]
