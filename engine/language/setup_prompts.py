"""The wording that is sent to a model outside any run: to try the model out, and to have it write a flow."""

TRY_REPLY = "Count from one to ten, in words."
TRY_TOOL = "What is the code of locker 7? Use the tool get_locker_code to find out, then tell me the code."
TRY_TOOL_ABOUT = "Gives the code of a locker."
TRY_STRUCTURE = "Ada is 36 years old. Give her name and her age."

EXAMPLE_FLOW = """\
name: Product blurb
description: Writes a short blurb for a product, and checks it.
input: a folding bicycle
agents:
  writer:
    instructions: You write short, concrete product blurbs.
  checker:
    instructions: You remove claims that cannot be proved.
steps:
  - name: draft
    agent: writer
    action: "Write a blurb for this product: {{input}}"
  - name: check
    agent: checker
    action: "Correct this blurb: {{draft_output}}"
"""
# Each adds to the example, and a test checks that it does.
MORE_STEPS = """\
  - name: approved           # a person approves the output, edits it or sends it back
    agent: writer
    action: "Shorten this: {{check_output}}"
    review: Is this good enough?
    output_file: blurb.md    # also writes the output to a file
  - name: versions           # steps at the same time
    parallel:
      - {name: french, agent: writer, action: "Put into French: {{check_output}}"}
      - {name: german, agent: writer, action: "Put into German: {{check_output}}"}
  - name: each               # once for each line of a file; from_csv gives rows
    loop: {from_file: products.txt}
    agent: writer
    action: "Write a blurb for {{item}}"
  - name: log                # a command, whose output later steps can use
    shell: [git, log, --oneline]
  - name: longer             # only if a condition holds
    condition: "{{check_output}} contains bicycle"
    agent: writer
    action: "Add a line on safety: {{check_output}}"
"""
WRITE_FLOWS = f"""\
You write flows for Flowdeck. A flow is a YAML file of agents, and of steps that run in order.

Rules:
- Every step's `agent` is one of the names under `agents`.
- {{{{input}}}} is what the person gives when they run the flow, and `input` is an example of it.
- {{{{NAME_output}}}} is the output of the earlier step called NAME.
- Put every `action` in double quotes. Name no model. Use as few steps as the job needs.
- An agent may have `tools`, out of: read_file, list_files, search_files, write_file, fetch_url.

Only where the job needs them, steps can also look like these:
{MORE_STEPS}
Answer with the whole YAML file in one code block, and nothing else."""
EXAMPLE_JOB = "Write a blurb for a product, then check its claims."
WRITE_A_FLOW = "Write a flow for this job: {description}"
REPAIR_THE_FLOW = "That file has problems:\n{problems}\n\nAnswer with the whole corrected file."
