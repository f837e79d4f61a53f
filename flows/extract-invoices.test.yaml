# These run on samples/invoices. The first case is also what `--rehearse` plays.

- name: a PDF file, a photo and a Word file are read, and the doubtful one is asked about
  pace: 16
  replies: &read
    invoices/1/extract:
      json: {supplier: Alder Paper Co., number: INV-1001, date: "2026-03-02", currency: USD, total: 108.5, doubt: ""}
    invoices/2/extract:
      json: {supplier: Harbour Cars, number: "7731", date: "2026-03-14", currency: GBP, total: 64, doubt: No tax is shown.}
    invoices/3/extract:
      json: {supplier: Müller Gebäudereinigung, number: R-0042, date: "2026-03-09", currency: EUR, total: 1440, doubt: ""}
  answers: {extract: approve}
  expect:
    calls: 3
    prompts: {extract: [Invoice INV-1001, harbour-cars.png, "| Office cleaning | 1,150.00 |"]}

- name: a doubt holds its invoice for a person
  replies: *read
  answers: {extract: wait}
  expect: {status: waiting, calls: 3}

- name: a folder that is not there
  input: no-such-folder
  expect: {status: failed, error: no-such-folder, calls: 0}
