from itertools import pairwise

import msgspec
import pytest
from hypothesis import given, settings, strategies as st

from flowdeck.engine.models.assembler import Assembler
from flowdeck.engine.models.protocols.chat_stream import ChatReader
from flowdeck.engine.models.think_tags import split_at_closing_tag


def assemble(deltas):
    """The reply, which must be the same as what was streamed."""
    streamed = []
    assembler = Assembler(lambda *piece: streamed.append(piece))
    reader = ChatReader(assembler)
    for choice in [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]:
        reader.read(msgspec.json.encode({"choices": [choice]}))
    text, reasoning, calls = assembler.finish(turn=2)
    assert "".join(piece for piece, _ in streamed) == text
    assert "".join(piece for _, piece in streamed).strip() == reasoning
    return text, reasoning, calls


@pytest.mark.parametrize(
    ("whole", "text", "reasoning"),
    [
        ("<think>maybe refund?</think>ship", "ship", "maybe refund?"),
        ("\n<think>\na < b </th or <</think>\n\nship </think>", "ship </think>", "a < b </th or <"),
        ("<think></think>", "", ""),
        ("<think>never closed </thi", "", "never closed </thi"),
        ("Use <think>x</think> tags", "Use <think>x</think> tags", ""),
        ("  <thin> ice", "  <thin> ice", ""),
        ("<thin", "<thin", ""),
    ],
)
@settings(max_examples=25)
@given(cuts=st.sets(st.integers(0, 50)))
def test_a_leading_think_block_is_kept_apart_wherever_the_chunks_fall(whole, text, reasoning, cuts):
    edges = [0, *sorted(cuts), 100]
    pieces = [whole[start:end] for start, end in pairwise(edges)]
    assert assemble({"content": piece} for piece in pieces) == (text, reasoning, [])


@pytest.mark.parametrize(
    ("fragments", "ids"),
    [
        ([(0, "a", "f", '{"n":'), (1, "b", "f", '{"n":'), (0, None, None, "1}"), (1, None, None, "2}")], "a b"),
        ([(0, "a", "f", '{"n":'), (0, None, None, "1}"), (0, "b", "f", '{"n":'), (0, None, None, "2}")], "a b"),
        ([(0, "a", "f", '{"n":'), (0, "a", "f", "1}"), (1, "b", "f", '{"n":'), (1, "", "f", "2}")], "a b"),
        ([(0, "a", "f", '{"n":'), (0, "x", None, "1}"), (1, "b", "f", '{"n":2}')], "a b"),
        ([(None, "a", "f", '{"n":1}'), (None, "b", "f", '{"n":'), (None, None, None, "2}")], "a b"),
        ([(0, None, "f", '{"n":1}'), (0, None, "f", '{"n":2}')], "call_2_1 call_2_2"),
        ([(0, "a", "f", '{"n":1}'), (1, "a", "f", '{"n":2}')], "a call_2_2"),
        ([(0, "a", "f", {"n": 1}), (1, "b", "f", {"n": 2})], "a b"),
    ],
    ids=["interleaved", "one index", "names repeated", "a stray id", "no index", "no ids", "one id", "objects"],
)
def test_two_calls_stay_two_however_a_server_sends_them(fragments, ids):
    *_, calls = assemble(
        {"tool_calls": [{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]}
        for index, call_id, name, arguments in fragments
    )
    assert [(call.name, msgspec.json.decode(call.arguments)) for call in calls] == [("f", {"n": 1}), ("f", {"n": 2})]
    assert [call.id for call in calls] == ids.split()


@pytest.mark.parametrize(
    ("whole", "text"),
    [
        ("No.</think>ship", "ship"),
        ("</think>\n\nship", "ship"),
        ("Close it with </think> at the end", None),
        ("Close it with `</think>`.", None),
        ("```\n</think>\n```", None),
        ('{"tag": "a</think>b"}', None),
    ],
)
def test_a_closing_tag_that_is_only_spoken_of_stays_in_the_answer(whole, text):
    assert split_at_closing_tag(whole)[0] == (text or whole)
