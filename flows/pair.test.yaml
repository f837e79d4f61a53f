# The first case is also what `--rehearse` plays.

- name: the reviewer's problem reaches the author, and the second change passes
  pace: 16
  replies:
    repository: 4f9a27c
    author:
      - I added a test of `slugify` for plain titles.
      - &second I added a test of `slugify` for plain titles, and one for an empty title.
    diff:
      - "+def test_slugify():\n+    assert slugify('A b') == 'a-b'"
      - "+def test_slugify():\n+    assert slugify('A b') == 'a-b'\n+    assert slugify('') == ''"
    critic:
      - json: {approved: false, problems: [Nothing tests an empty title.]}
      - json: {approved: true, problems: []}
  expect:
    calls: 4
    prompts: {author: [Nothing tests an empty title], critic: [def test_slugify]}
    output: *second

- name: a change that never passes is left to a person
  replies:
    author: I changed it.
    critic: {json: {approved: false, problems: [It is wrong.]}}
  answers: {final: reject}
  expect: {calls: 6, status: cancelled}

- name: a person may accept it all the same
  replies:
    author: I changed it.
    critic: {json: {approved: false, problems: [It is wrong.]}}
  answers: {final: approve}
  expect: {calls: 6, output: I changed it.}
