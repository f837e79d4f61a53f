import gzip
import socket

import pytest

from flowdeck.engine.base.limits import MAX_FETCH_BYTES
from flowdeck.engine.tools import fetch
from flowdeck.engine.tools.base import ToolError


async def test_a_page_comes_back_as_markdown_with_whole_links(use, site):
    html = (
        "<meta charset=latin-1><style>p{}</style><h1>Café</h1><script>x()</script><p>See <a href=b>a_b</a>.<img src=i>"
    )
    url = site.page("/docs/a", html.encode("latin-1"), Content_Type="text/html")
    assert await use("fetch_url", url=url) == f"# Café\n\nSee [a_b]({site.url}/docs/b)."


async def test_a_page_that_never_closes_its_tags_still_gives_its_text(use, site):
    assert await use("fetch_url", url=site.page("/", "<div>" * 2000 + "deep", Content_Type="text/html")) == "deep"


async def test_an_odd_page_prints_no_warning(use, site, recwarn):
    assert await use("fetch_url", url=site.page("/", "index.html", Content_Type="text/html")) == "index.html"
    assert [str(warning.message) for warning in recwarn if warning.category.__module__.startswith("bs4")] == []


async def test_other_text_comes_back_as_it_is(use, site):
    assert (
        await use("fetch_url", url=site.page("/a", '{"<b>": "é"}', Content_Type="application/json")) == '{"<b>": "é"}'
    )
    assert await use("fetch_url", url=site.page("/b", b"\xe9", Content_Type="text/plain; charset=latin-1")) == "é"


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ({"status": 503, "body": "down for repairs"}, "status 503: down for repairs"),
        ({"status": 302}, "status 302"),
        ({"body": b"\x89PNG\0", "Content_Type": "image/png"}, "it is image/png"),
        ({"body": "half", "Content_Length": "99"}, "cannot be fetched"),
        ({"body": b"x" * (MAX_FETCH_BYTES + 1)}, "larger than 5 MB"),
        ({"body": gzip.compress(b"x" * (MAX_FETCH_BYTES + 1)), "Content_Encoding": "gzip"}, "larger than 5 MB"),
        ({"status": 302, "Location": "/"}, "redirects more than 10 times"),
        ({"status": 302, "Location": "file:///notes.txt"}, "not a whole http or https address"),
    ],
)
async def test_a_bad_answer_is_an_error(use, site, page, reason):
    with pytest.raises(ToolError, match=reason):
        await use("fetch_url", url=site.page("/", **page))


async def test_a_silent_server_is_given_up_on(use, site, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_FETCH_SECONDS", 0.05)
    with pytest.raises(ToolError, match=r"did not arrive within 0\.05 s"):
        await use("fetch_url", url=site.page("/", None))


@pytest.mark.parametrize("url", ["file:///notes.txt", "notes.txt", "http://", "http://[", ""])
async def test_only_web_addresses_are_fetched(use, asked, url):
    with pytest.raises(ToolError, match="address"):
        await use("fetch_url", url=url)
    assert asked == []


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS: each name leads to the test's own site, and is noted."""
    looked_up, real = [], socket.getaddrinfo

    def look_up(host, *arguments, **options):
        looked_up.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return looked_up


async def test_a_name_is_judged_by_its_address_and_looked_up_only_once(use, site, asked, names):
    site.page("/", "hello")
    host = f"wiki.test:{site.server_port}"
    assert await use("fetch_url", url=f"http://{host}/") == "hello"
    assert asked == [f"Fetch http://{host}/? It is on this machine or a private network (127.0.0.1)."]
    assert (names, site.visits) == (["wiki.test"], [(host, "/")])


async def test_a_public_page_is_not_asked_about_but_its_redirect_inward_is(use, site, asked, monkeypatch):
    verdicts = iter([True, False])
    monkeypatch.setattr(fetch, "is_public", lambda *_: next(verdicts))
    inner = site.page("/inner", "inside")
    assert await use("fetch_url", url=site.page("/outer", status=301, Location="/inner")) == "inside"
    assert [question.partition("?")[0] for question in asked] == [f"Follow a redirect to {inner}"]
