import pytest

from flowdeck.engine import Agent, AgentFlow
from flowdeck.engine.agents.written_calls import written_call
from tests.support.model_server import call

TOOLS = ["read_file"]
ARGUMENTS = '{"path": "a"}'
CALL = f'{{"name": "read_file", "arguments": {ARGUMENTS}}}'


def deepseek(text):
    return text.replace("|", "\uff5c")


FORMS = {
    "bare": CALL,
    "fenced": f"```json\n{CALL}\n```",
    "after prose": f"First the file.\n\n```json\n{CALL}\n```",
    "amid prose": f"Let me read it.\n{CALL}\nOne moment.",
    "two": f"{CALL}; {CALL}",
    "openai": '{"tool_calls": [{"type": "function", "function": {"name": "read_file", "arguments": "{}"}}]}',
    "hermes": f"Sure.\n<tool_call>\n{CALL}\n</tool_call>",
    "hermes, arguments first": '<tool_call>{"arguments": {"path": "a"}, "name": "open"}',
    "hermes, fenced": f"```xml\n<tool_call>\n{CALL}\n</tool_call>\n```",
    "qwen coder": "<tool_call>\n<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
    "llama json": '{"type": "function", "name": "read_file", "parameters": {"path": "a"}}',
    "llama tag": '<|python_tag|>{"name": "read_file", "parameters": {"path": "a"}}<|eom_id|>',
    "llama function": f"<function=read_file>{ARGUMENTS}</function>",
    "llama pythonic": '[read_file(path="a"), read_file(path="b")]',
    "python": 'read_file(path="a")',
    "mistral": f"[TOOL_CALLS] [{CALL}]",
    "mistral 11": f"[TOOL_CALLS]read_file[ARGS]{ARGUMENTS}",
    "mistral, tokens dropped": f"read_file{ARGUMENTS}",
    "deepseek": deepseek(f"<|tool▁call▁begin|>function<|tool▁sep|>read_file\n```json\n{ARGUMENTS}\n```"),
    "deepseek 3.1": deepseek(f"<|tool▁calls▁begin|><|tool▁call▁begin|>read_file<|tool▁sep|>{ARGUMENTS}"),
    "deepseek 3.2": deepseek('<|DSML|function_calls>\n<|DSML|invoke name="read_file">'),
    "gemma": '```tool_code\nprint(default_api.read_file(path="a"))\n```',
    "gemma 4": '<|tool_call>call:read_file{path:<|"|>a<|"|>}<tool_call|>',
    "functiongemma": "<start_function_call>call:read_file{path:<escape>a<escape>}<end_function_call>",
    "gpt-oss": f"<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    "gpt-oss, tokens dropped": f"analysisRead it.assistantcommentary to=functions.read_file json{ARGUMENTS}",
    "glm": "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
    "kimi": f"<|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
    "claude": '<function_calls>\n<invoke name="read_file">\n<parameter name="path">a</parameter>\n</invoke>',
    "phi": f"functools[{CALL}]",
    "react": f"Thought: I need it.\nAction: read_file\nAction Input: {ARGUMENTS}",
    "xml": "<read_file>\n<path>a</path>\n</read_file>",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_familys_form_is_recognised_where_tools_were_offered(text):
    assert written_call(text, TOOLS)
    assert written_call(text, []) is None


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "arguments": ["for", "against"]}',
        '{"name": "read_file", "calls": 3}',
        '{"name": "read_file", "description": "Reads", "parameters": {"type": "object"}}',
        f'{{"log": [{CALL}]}}',
        '{"advice": "Write <function=read_file>{} to call it"}',
        f"The log holds {CALL} on line 3.",
        f"The last request was: {CALL}",
        f"Send `{CALL}`",
        f"A call looks like this:\n```json\n{CALL}\n```",
        f"Hermes:\n```\n<tool_call>\n{CALL}\n</tool_call>\n```\nThe server parses that.",
        f"Qwen writes `<tool_call>{CALL}</tool_call>` for it.",
        "Qwen wraps calls in <tool_call> tags, and Mistral starts with [TOOL_CALLS].",
        'I used read_file(path="a") and it is empty.',
        'Done:\n```python\nread_file(path="a")\n```',
    ],
)
def test_an_answer_that_quotes_a_call_is_an_answer(text):
    assert written_call(text, TOOLS) is None


def test_an_answer_that_is_asked_to_describe_a_call_is_an_answer():
    assert written_call(CALL, TOOLS, {"properties": {"name": {}, "arguments": {}}}) is None
    assert written_call(CALL, TOOLS, {"properties": {"name": {}}})


def test_the_model_is_asked_again_and_may_then_call_the_tool(model_server):
    model_server.script(CALL, call("list_files"), "done")
    result = AgentFlow(steps=[Agent(tools=["read_file", "list_files"])]).run("go")
    assert (result.output, result.warnings) == ("done", [])
    assert "You wrote a call of read_file as text" in model_server.requests[1].prompt


def test_the_failure_names_the_servers_setting(model_server):
    model_server.script(FORMS["hermes"])
    result = AgentFlow(steps=[Agent(tools=TOOLS)]).run("go")
    assert (result.status, len(model_server.requests)) == ("failed", 3)
    assert "--tool-call-parser hermes" in result.error
