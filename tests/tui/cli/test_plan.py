from tests.support.yaml_flows import write

TRIAGE = """\
    model: {model: openai/own, prices: {input: 100, output: 200}}
    steps:
      - name: triage
        loop: {from_file: tickets.txt, parallel: true}
        steps:
          - {name: sort, action: "Sort {{item}} {{how}}"}
          - {name: reply, action: Reply}
      - {name: send, shell: [echo, sent]}
    """


def test_a_plan_as_text_and_as_json(flowdeck, model_server):
    write("tickets.txt", "".join(f"ticket {number}\n" for number in range(6)))
    run_id = flowdeck("run", write("flow.yaml", TRIAGE), "--var", "how=quickly", "--json").json["id"]
    arguments = ("rerun", run_id, "--plan", "--var", "how=well")

    said, data = flowdeck(*arguments), flowdeck(*arguments, "--json").json

    assert (said.code, said.err) == (0, "")
    assert said.out.splitlines() == [
        "Runs again",
        "  triage/*/sort ×6  model call openai/own",
        '    its prompt has changed: "quickly" is now "well"',
        "    - Sort ticket 0 quickly",
        "    + Sort ticket 0 well",
        "",
        "May run again",
        "  triage/*/reply ×6  model call openai/own",
        "    it depends on the new result of triage/*/sort",
        "",
        "Reused",
        "  send (command)",
        "",
        "It makes 6 to 12 model calls, for about $0.0096 to $0.031.",
    ]
    assert [len(data[name]) for name in ("reused", "again", "maybe")] == [1, 6, 6]
    assert data["again"][0].items() >= {"address": "triage/1/sort", "kind": "model"}.items()
    assert data["cost"].keys() == {"low", "high"}
    assert (len(flowdeck("runs", "--json").json), len(model_server.requests)) == (1, 12)
    assert flowdeck(*arguments, "--detach").code == 2
