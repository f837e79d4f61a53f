import pytest

from flowdeck.engine import FlowError, load_flow, parse_flow
from flowdeck.engine.loading.check.report import check_flow
from tests.support.scripted import play, prompts_of
from tests.support.yaml_flows import write

ROLES = """
framework: crewai
topic: bees
variables: {region: Wales}
roles:
  scout:
    role: Field Scout
    goal: Know {topic} in {region}
    tools: ['']
    max_iter:
    tasks:
      find: {description: "Find {topic}, as {json} or ${region}", expected_output: A list}
      sort: {description: Sort them}
  author:
    role: Author
    tasks:
      find: {description: Write it up, context: [find]}
"""


def warnings_of(flow):
    return [problem.message for problem in check_flow(flow).problems]


def test_roles_run_their_tasks_in_order_with_single_braces_filled():
    flow = parse_flow(ROLES)
    result = play(flow, {"scout": ["found", "sorted"], "author": ["report"]})
    assert (flow.name, result.output) == ("bees", "report")
    assert flow.steps[0].tasks[0].agent.goal == "Know {{topic}} in {{region}}"
    assert prompts_of(result, "tasks/find") == ["Find bees, as {json} or ${region}\n\nExpected output: A list"]
    assert prompts_of(result, "tasks/author_find") == ["Write it up\n\nContext from find:\nfound"]
    assert warnings_of(flow) == ["`framework` has no effect: Flowdeck runs this, not crewai. Take it out."]


def test_a_context_may_name_an_agent_for_its_tasks():
    assert parse_flow(ROLES.replace("[find]", "[scout]")).steps[0].tasks[2].context == ["find", "sort"]


def test_the_callers_input_is_the_topic():
    assert prompts_of(play(parse_flow(ROLES), input="wasps"), "tasks/find")[0].startswith("Find wasps")


@pytest.mark.parametrize(
    ("head", "action", "prompt"),
    [
        ("input: ants", "{{ topic }} {topic}", "ants ants"),
        ("topic: ants", "{{input}} {{topic}}", "ants ants"),
        ("topic: ants\ninput: moths", "{{input}} {{topic}}", "moths ants"),
        ("topic: '{{topic}}'\nvariables: {topic: ants}", "{{input}} {topic}", "ants ants"),
        ("topic: 'On {{input}}'\ninput: ants", "{{topic}}", "On ants"),
        ("task: ants\nschedule: {interval: hourly}", "{{input}}", "ants"),
        ("variables: {x: 1}", "{topic} {x}", "{topic} {x}"),
    ],
)
def test_topic_and_input_stand_in_for_each_other(head, action, prompt):
    assert prompts_of(play(parse_flow(f"{head}\nsteps: [{{action: '{action}'}}]")), "step") == [prompt]


def test_agents_alone_run_one_after_another():
    flow = parse_flow("""
        task: Count the hives
        agents:
          - {name: Counter, instructions: Count., model: small}
          - {name: Teller, backstory: Tells., expected_output: One line}
    """)
    result = play(flow, {"Counter": ["nine"], "Teller": ["Nine hives."]})
    assert (result.output, flow.steps[0].tasks[0].agent.llm.model) == ("Nine hives.", "small")
    assert prompts_of(result, "tasks/Counter") == ["Count the hives"]
    assert prompts_of(result, "tasks/Teller") == ["nine\n\nExpected output: One line"]


def test_tasks_at_the_top_may_call_an_agent_by_its_role():
    flow = parse_flow("roles: {a: {role: Keeper}}\ntasks: [{description: Look, agent: Keeper}, {name: n, action: Go}]")
    assert [(task.name, task.agent and task.agent.id) for task in flow.steps[0].tasks] == [("task_1", "a"), ("n", None)]


def test_the_steps_form_is_the_same_flow_as_its_plain_spelling():
    write("publisher/agents.yaml", "steps: [{action: Post}]")
    theirs = parse_flow("""
        process: workflow
        config: {llm: small}
        metadata: {name: Hives, requires: {env: [KEY], variables: [site, size]}}
        roles: {a: {role: Keeper}}
        workflow:
          variables: {size: 2}
          steps:
            - {agent: a, description: Look, skip_on_failure: true}
            - {loop: {over: [1], step: {agent: a}, output_variable: seen}}
            - {approve: {description: Fine, auto_approve: true}}
            - {agent: a, approve: {description: Again}}
            - {route: {yes: [a]}, agent: a, action: Unused}
        includes: [publisher]
    """)
    assert theirs == parse_flow("""
        name: Hives
        model: small
        inputs: [site]
        variables: {size: 2}
        agents: {a: {role: Keeper, name: Keeper}}
        steps:
          - {agent: a, action: Look, on_error: skip}
          - {loop: {over: [1]}, agent: a, output_variable: seen}
          - {approve: Fine}
          - {agent: a, confirm: Again}
          - {route: {yes: a}}
          - include: publisher
    """)
    assert [message.split("`")[1] for message in warnings_of(theirs)] == ["auto_approve", "agent", "action"]


def test_a_value_that_only_names_itself_is_left_to_the_caller():
    flow = parse_flow("topic: '{{topic}}'\nvariables: {topic: '{{topic}}'}\nsteps: [{action: '{{topic}} {{input}}'}]")
    assert check_flow(flow).needed == ["topic"]
    assert prompts_of(play(flow, variables={"topic": "ants"}), "step") == ["ants ants"]


def test_steps_with_edges_are_a_task_graph():
    flow = parse_flow("""
        workflow: {verbose: true}
        steps:
          - {name: draft, action: Write, is_start: true, next_tasks: [judge]}
          - {name: judge, action: Judge, task_type: decision, condition: {good: [post], poor: [mend]}}
          - {name: mend, action: Mend, next_tasks: [judge]}
          - {name: post, action: Post, context: [draft]}
    """)
    result = play(flow, {"judge": ["poor", "good"], "mend": ["mended"], "post": ["posted"]})
    assert (result.output, result.variables["mend_output"], result.usage.calls) == ("posted", "mended", 5)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("steps: [{loop: {over: [1]}, step: {action: Go}}]", "steps: [{loop: {over: [1]}, action: Go}]"),
        (
            "agent: {name: a, role: R}\ntasks: [{name: t, prompt: Go}]",
            "agents: {a: {role: R}}\ntasks: {t: {agent: a, action: Go}}",
        ),
        (
            "framework: crewai\ninputs: {site: Kew, n: integer}\nmodels: {}\nsteps: [{action: Go, output_json: false}]",
            "inputs: {site: {default: Kew}, n: integer}\nsteps: [{action: Go}]",
        ),
        (
            "roles: {a: {llm: '', tasks: {t: {action: Go, expected_output: [One, Two]}}}}",
            'agents: {a: {}}\ntasks: {t: {agent: a, action: Go, expected_output: "One\\nTwo"}}',
        ),
        ("agents: {a: {llm: {model: m, server_side_conversation: true}}}", "agents: {a: {llm: m}}"),
    ],
)
def test_rarer_spellings_load(theirs, ours):
    assert parse_flow(theirs) == parse_flow(ours)


def test_includes_follow_the_tasks_of_roles():
    write("recipes/last/agents.yaml", "agents: {closer: {role: Closer}}")
    flow = load_flow(write("recipes/first/agents.yaml", ROLES + "includes: [last]"))
    assert play(flow, {"closer": ["closed"]}).output == "closed"


def test_each_key_without_effect_warns_once_by_name():
    flow = parse_flow("""
        deploy: {type: cloud}
        workflow: {planning: true}
        agents:
          a: {verbose: true, handoff: {to: [b]}, max_rpm: , never_heard_of: 1}
          b: {verbose: true}
        steps: [{agent: a, async_execution: true}]
    """)
    named = [message.split("`")[1] for message in warnings_of(flow)]
    assert named == ["deploy", "planning", "verbose", "handoff", "never_heard_of", "async_execution"]


def test_a_media_agent_counts_as_a_missing_tool():
    report = check_flow(parse_flow("agents: {a: {agent: AudioAgent}}\nsteps: [{agent: a, voice: low}]"))
    assert "AudioAgent" in report.missing_tools[0].message
    assert {problem.severity for problem in report.problems} == {"warning"}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("type: job\nsteps: [{run: ls}]", "`type: job`"),
        ("type: hybrid\nsteps: [{run: ls}]", "`type: hybrid`"),
        ("tools_run_on: docker\nsteps: [{action: Go}]", "`tools_run_on` asks for a sandbox"),
        ("agents: {a: {run_on: e2b}}", "`run_on` asks for a sandbox"),
        ("workflow: {sandbox: true}\nsteps: [{action: Go}]", "`sandbox` asks for a sandbox"),
        ("framework: praisonai\nsteps: [{shell: ls, confrim: true}]", "Did you mean `confirm`?"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(text, named):
    with pytest.raises(FlowError) as raised:
        parse_flow(text)
    assert named in str(raised.value)
