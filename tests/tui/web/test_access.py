import socket

import pytest

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.home import home
from flowdeck.engine.base.limits import MAX_WRONG_TOKENS
from flowdeck.tui.cli.app import invoke
from tests.support.web import html, issue, served, submit


async def test_nothing_is_shown_or_changed_without_signing_in(site, waiting):
    review, stranger, browser = waiting(), site.visitor(), await site.browser()
    routes = [("GET", "/api/reviews"), ("GET", f"/api/runs/{review.run}"), ("GET", "/api/other")]
    routes += [("POST", f"/%61pi/reviews/{review.id}/approve")]
    routes += [("POST", f"/api/reviews/{review.id}/{action}") for action in ("approve", "reject")]
    session = browser.cookies["flowdeck_session"]

    for method, path in routes:
        for header in ("", "Bearer", "Bearer wrong", "Basic YWRhOg==", f"Bearer {session}"):
            assert (await stranger.request(method, path, headers={"Authorization": header})).status_code == 401
        assert (await browser.request(method, path)).status_code == 401
    for method, path in [("GET", "/"), ("GET", f"/runs/{review.run}"), ("POST", f"/reviews/{review.id}")]:
        response = await stranger.request(method, path)
        assert (response.status_code, response.headers["Location"].partition("?")[0]) == (303, "/sign-in")
    await browser.get(f"/reviews/{review.id}?action=approve")
    assert review.answer is None


async def test_signing_in_leads_to_the_page_that_was_asked_for_and_never_elsewhere(site, waiting):
    review, visitor, token = waiting(), site.visitor(), issue("ada")

    asking = await visitor.get(f"/reviews/{review.id}", follow_redirects=True)
    wanted = html(asking).find("input", attrs={"name": "next"})["value"]
    signed_in = await visitor.post("/sign-in", data={"token": f" {token}\n", "next": wanted})

    assert signed_in.headers["Location"] == f"/reviews/{review.id}"
    cookie = signed_in.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and token not in cookie
    for elsewhere in ("//a.example", "https://a.example", "/\\a.example", "/\t/a.example", "javascript:1", "/\r\nA: b"):
        assert (await visitor.post("/sign-in", data={"token": token, "next": elsewhere})).headers["Location"] == "/"


@pytest.mark.parametrize("ending", [["--revoke"], []], ids=["revoked", "replaced"])
async def test_a_token_and_its_cookies_end_at_once(site, capfd, ending):
    assert invoke(["token", "ada"]) == 0
    [token] = capfd.readouterr().out.splitlines()
    visitor, other = site.visitor(headers={"Authorization": f"Bearer {token}"}), await site.browser("grace")
    await visitor.post("/sign-in", data={"token": token})
    assert [(await visitor.get(path)).status_code for path in ("/", "/api/reviews")] == [200, 200]
    stored = b"".join(path.read_bytes() for path in home().glob("flowdeck.db*"))
    assert token.encode() not in stored and visitor.cookies["flowdeck_session"].encode() not in stored

    assert invoke(["token", "ada", *ending]) == 0

    assert [(await visitor.get(path)).status_code for path in ("/", "/api/reviews")] == [303, 401]
    assert (await other.get("/")).status_code == 200


async def test_signing_out_ends_the_session_and_not_only_its_cookie(site):
    browser = await site.browser()
    copy = site.visitor(cookies=dict(browser.cookies))
    csrf = html(await copy.get("/")).find("input", attrs={"name": "csrf"})["value"]

    await browser.post("/sign-out", data={"csrf": csrf})

    assert (dict(browser.cookies), (await copy.get("/")).status_code) == ({}, 303)


async def test_a_form_from_another_site_is_refused(site, waiting):
    review, browser, other = waiting(), await site.browser(), await site.browser("eve")
    others_csrf = html(await other.get("/")).find("input", attrs={"name": "csrf"})["value"]

    for csrf in ("", "é", others_csrf):
        assert (await submit(browser, review.id, csrf=csrf)).status_code == 403
    for name, value in [("Origin", "http://a.example"), ("Origin", "null"), ("Sec-Fetch-Site", "same-site")]:
        browser.headers[name] = value
        assert (await submit(browser, review.id)).status_code == 403
        assert (await browser.post("/sign-in", data={"token": issue("mallory")})).status_code == 403
        del browser.headers[name]
    assert review.answer is None
    browser.headers["Origin"] = site.url
    assert (await submit(browser, review.id)).status_code == 303


async def test_it_goes_only_by_its_own_names_and_links_by_its_public_address():
    async with served("https://flows.example.com/deck/") as site:
        program = site.program()
        hosts = {"flows.example.com": 200, "LOCALHOST:9": 200, "[::1]": 200, "a.example": 403, "[": 403, "": 403}
        hosts |= {"localhost.a.example": 403, "192.0.2.1": 403}
        found = {host: (await program.get("/api/reviews", headers={"Host": host})).status_code for host in hosts}
        form = {"data": {"token": issue("grace")}, "headers": {"Origin": "https://flows.example.com"}}

        assert found == hosts
        for path in ("/reviews/ab", "/deck/reviews/ab"):
            assert (await program.get(path)).headers["Location"] == "/deck/sign-in?next=%2Freviews%2Fab"
        signed_in = await program.post("/deck/sign-in", **form)
        assert (signed_in.headers["Location"], "Secure" in signed_in.headers["Set-Cookie"]) == ("/deck/", True)


async def test_a_guesser_is_told_to_stop_and_locks_nobody_out(site):
    guesser, program = site.visitor(), site.program()

    async def guess(token):
        return (await guesser.get("/api/reviews", headers={"Authorization": f"Bearer {token}"})).status_code

    assert {await guess("revoked") for _ in range(MAX_WRONG_TOKENS + 1)} == {401}
    assert [await guess(number) for number in range(MAX_WRONG_TOKENS)][-2:] == [401, 429]
    assert (await guesser.post("/sign-in", data={"token": "another"})).status_code == 429
    assert "wrong tokens" in site.log[-1]
    assert (await program.get("/api/reviews")).status_code == 200
    assert (await (await site.browser("grace")).get("/")).status_code == 200


def test_the_commands_refuse_what_cannot_work(capfd, monkeypatch):
    issue("ada")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = {
            "Address already in use": ["serve", "--port", str(taken.getsockname()[1])],
            "needs an address": ["serve", "--host", ""],
            "These have one: ada": ["token", "adda", "--revoke"],
            "Write it as ada": ["token", "Ada"],
            "visible characters": ["token", "ada\u202e"],
            "no comma": ["token", "ada,grace"],
        }
        for message, words in cases.items():
            assert (invoke(words), message in capfd.readouterr().err) == (2, True), message
    monkeypatch.setenv("FLOWDECK_URL", "flows.example.com")

    assert (invoke(["serve"]), "FLOWDECK_URL must be" in capfd.readouterr().err) == (2, True)
    with Client() as client:
        assert client.tokens.names() == ["ada"]
