from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.servers import wait_until
from tests.support.web import serve_process


@pytest.mark.parametrize("place", ["project", "cluster"], ids=["postgres", "temporal"])
def test_one_of_twenty_answers_is_taken_and_the_run_goes_on(request, place):
    project = request.getfixturevalue(place)
    project.write("steps: [{set: {previous_output: Draft}, review: {approvers: [ada]}}]")
    run = project.run(code=3) if place == "cluster" else project.command("run", "flow.yaml", "--json", code=3)
    token = project.command("token", "ada").splitlines()[0]
    approve = f"/api/reviews/{run['reviews'][0]['id']}/approve"

    headers = {"Authorization": f"Bearer {token}"}
    with serve_process() as url, httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=90) as program:
        with ThreadPoolExecutor(20) as pool:
            statuses = sorted(pool.map(lambda _: program.post(approve, json={"edit": "Final"}).status_code, range(20)))
        wait_until(lambda: program.get(f"/api/runs/{run['id']}").json()["output"] == "Final")
        project.command("token", "ada", "--revoke")

        assert (statuses, program.get("/api/reviews").status_code) == ([200] + [409] * 19, 401)
    assert "by ada" in project.command("export", run["id"])
