# These run on samples/tickets.csv. The first case is also what `--rehearse` plays.

- name: two replies are approved, and spam gets none
  pace: 16
  replies:
    sorter: &sorted
      - json: {kind: request, urgency: normal}
      - json: {kind: request, urgency: high}
      - json: {kind: spam, urgency: low}
    support: &routed
      - delegate: {billing: A duplicate charge of $24.}
      - delegate: {technical: Exports hang before payroll.}
    billing: Sorry about that. The second $24 charge will be back on your card within five working days.
    technical: Please export one month at a time, so that payroll can go out today. [Tell the on-call engineer.]
  answers: {reply: approve}
  expect:
    calls: 7
    prompts: {billing: [promise no refund, I was charged $24 twice]}

- name: a rejected reply stays out of the results, and the rest go on
  replies: {sorter: *sorted, support: *routed, billing: Refunded., technical: Try again.}
  answers: {reply: [approve, reject]}
  expect:
    status: completed
    output:
      - {id: sample-1, subject: Charged twice, message: I was charged $24 twice on 3 March. Please refund one of the charges.,
         triage_urgency: normal, triage_outcome: approved, triage_reply: Refunded.}
      - {id: sample-2, subject: Export stuck, message: "Since this morning every export stops at 99%, and our payroll is due today.",
         triage_urgency: high, triage_outcome: rejected, triage_reply: ""}
      - {id: sample-3, subject: Rank first in search, message: "Buy 10,000 backlinks now at half price!",
         triage_urgency: low, triage_outcome: spam, triage_reply: ""}

- name: a ticket that cannot be sorted fails the run, rather than go missing
  replies:
    sorter: [{error: the model is down}, {json: {kind: spam, urgency: low}}]
  expect: {status: failed, error: 1 of 3 failed}

- name: a file that is not there
  input: no-such-file.csv
  expect: {status: failed, error: no-such-file.csv, calls: 0}
