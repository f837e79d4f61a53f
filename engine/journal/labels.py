"""How the steps of one kind are shown. A run's plan carries these, so that a viewer need not import the models."""

from typing import Literal

import msgspec


class Label(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    # Wraps the step's `about`, as in "over {}".
    template: str = "{}"
    # `about` is shown as written, with the braces of its placeholders.
    verbatim: bool = False
    # With no `about`, the kind's name is shown in its place.
    shows_kind: bool = True
    # When plain progress gives the step a line.
    announced: Literal["start_and_end", "end", "never"] = "start_and_end"
    # It always waits for a person.
    waits: bool = False
    # These two say what follows a pause inside it: the next inner step, and after the last, the step after this one.
    in_order: bool = False
    ends_with_body: bool = False
