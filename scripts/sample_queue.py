"""A run with a dozen reviews open, for pictures and tests of the queue. It calls no model."""

import json
from pathlib import Path

from flowdeck.engine import load_flow

_TICKETS = """\
id,customer,subject,team,urgency,score
T-101,Okafor,Charged twice,billing,normal,0.62
T-102,Lindqvist,Export stuck at 99%,technical,high,0.41
T-103,Haddad,Invoice address,billing,low,0.95
T-104,Moreau,Locked out,accounts,high,0.55
T-105,Tanaka,Refund is late,billing,normal,0.48
T-106,Silva,Sync misses files,technical,normal,0.66
T-107,Novak,Delete my data,accounts,normal,0.38
T-108,Reyes,Change of plan,billing,low,0.71
T-109,Adeyemi,Webhook errors,technical,high,0.59
T-110,Kowalski,VAT number,billing,low,0.74
T-111,Bauer,Two-step codes,accounts,normal,0.52
T-112,Nguyen,Card declined,billing,high,0.44
T-113,Petrov,Slow search,technical,low,0.69
"""
_FLOW = """\
name: Tickets
variables:
  verdicts: VERDICTS
steps:
  - name: tickets
    loop: {from_csv: tickets.csv, var_name: ticket, parallel: true}
    steps:
      - name: sort
        set: {previous_output: "{{ verdicts[loop_index] }}"}
        review: {when: "{{sort_output.score}} < 0.8", message: "Is this ticket sorted well?", on_reject: skip}
"""


def start_sample_queue(folder: Path) -> str:
    """Returns the id of the run, which waits."""
    rows = [line.split(",") for line in _TICKETS.splitlines()]
    verdicts = [{"team": team, "urgency": urgency, "score": float(score)} for *_, team, urgency, score in rows[1:]]
    (folder / "tickets.csv").write_text("\n".join(",".join(row[:3]) for row in rows), encoding="utf-8")
    (folder / "tickets.yaml").write_text(_FLOW.replace("VERDICTS", json.dumps(verdicts)), encoding="utf-8")
    return load_flow(folder / "tickets.yaml").run().id
