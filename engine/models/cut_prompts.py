"""Notices, from the tokens that a server reports, that it read only a part of the prompt."""

import re

from flowdeck.engine.journal.messages import Message

# No context window is smaller.
_SMALLEST_WINDOW = 256
# English has 4 to 5 characters for each token, and code and other languages have fewer.
_SURELY_CUT, _CUT_IF_AT_A_WINDOW = 9, 5.5
# A line of dashes or an indent is few tokens, however long.
_RUN = re.compile(r"(.)\1{2,}", re.DOTALL)


def seems_cut(messages: list[Message], input_tokens: int) -> bool:
    text = "\n".join(message.text for message in messages)
    if input_tokens < _SMALLEST_WINDOW or len(text) < 2 * input_tokens:
        return False
    # Each word is at least one token.
    if len(text.split()) * 0.9 > input_tokens:
        return True
    fills_a_window = (input_tokens + 4) % 1024 <= 8
    most = input_tokens * (_CUT_IF_AT_A_WINDOW if fills_a_window else _SURELY_CUT)
    return len(text) > most and len(_RUN.sub(r"\1", text)) > most
