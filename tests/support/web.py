"""The real server on a port of its own, and people who call on it."""

import subprocess
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import httpx
from bs4 import BeautifulSoup

from flowdeck.engine.api.client import Client
from flowdeck.tui.web.address import Address
from flowdeck.tui.web.server import serving
from tests.support.workers import FLOWDECK


def issue(name):
    with Client() as client:
        return client.tokens.issue(name)


def html(response):
    return BeautifulSoup(response.text, "html.parser")


def words(response):
    return " ".join(html(response).main.get_text(" ").split())


@dataclass
class Served:
    url: str
    log: list
    visitors: list

    def visitor(self, **options):
        # With no certificates to load, a client costs almost nothing to make.
        self.visitors.append(httpx.AsyncClient(base_url=self.url, trust_env=False, verify=False, timeout=90, **options))
        return self.visitors[-1]

    def program(self, name="ada"):
        return self.visitor(headers={"Authorization": f"Bearer {issue(name)}"})

    async def browser(self, name="ada"):
        visitor = self.visitor()
        assert (await visitor.post("/sign-in", data={"token": issue(name)})).status_code == 303
        return visitor


@asynccontextmanager
async def served(public=""):
    log = []
    async with serving(Address.of("127.0.0.1", public), 0, log.append) as url:
        try:
            yield (site := Served(str(url), log, []))
        finally:
            for visitor in site.visitors:
                await visitor.aclose()
    assert not [line for line in log if "A fault in Flowdeck" in line]


@contextmanager
def serve_process(port=0):
    """Runs `flowdeck serve`, and gives its address. It must then stop cleanly."""
    with subprocess.Popen([FLOWDECK, "serve", "--port", str(port)], stderr=subprocess.PIPE, text=True) as process:
        try:
            first = process.stderr.readline()
            assert first.startswith("Serving on http://127.0.0.1:"), first
            yield first.split()[2]
        finally:
            process.terminate()
            log = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in log and "A fault" not in log, log


async def submit(visitor, review_id, action="approve", **changes):
    """Sends a review's form as a browser would: all that its controls hold, with CRLF for each line end."""
    page = html(await visitor.get(f"/reviews/{review_id}"))
    form = page.find("button", value=action).find_parent("form")
    data = {field["name"]: field["value"] for field in form.select("input:not([name=choice])")}
    data |= {area["name"]: area.text.removeprefix("\n") for area in form.select("textarea")}
    for select in form.select("select"):
        data[select["name"]] = (select.find(selected=True) or select.option)["value"]
    for name, change in changes.items():
        data[name] = change(data[name]) if callable(change) else change
    data = {name: value.replace("\n", "\r\n") if isinstance(value, str) else value for name, value in data.items()}
    return await visitor.post(form["action"], data=data | {"action": action})
