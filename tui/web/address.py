"""The addresses by which the server may be reached."""

from dataclasses import dataclass

from aiohttp import web
from yarl import URL

from flowdeck.engine.base.errors import UsageError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Address:
    # What the server listens on.
    host: str
    # FLOWDECK_URL, if it is set.
    public: URL | None = None

    @classmethod
    def of(cls, host: str, public: str) -> "Address":
        if not host.strip():
            raise UsageError("--host needs an address, such as 127.0.0.1, or 0.0.0.0 for every network.")
        if not public.strip():
            return cls(host)
        url = _parsed(public.strip())
        if url.scheme not in ("http", "https") or not url.host or url.user or url.query_string or url.fragment:
            raise UsageError("FLOWDECK_URL must be the server's public address, such as https://flows.example.com.")
        if url.parts[1:2] == ("api",):
            raise UsageError("The path in FLOWDECK_URL cannot start with /api, which the JSON routes have.")
        return cls(host, url)

    @property
    def root(self) -> str:
        """The path that every link starts with. Empty, unless the public address has one."""
        return self.public.raw_path.rstrip("/") if self.public else ""

    def is_own_host(self, request: web.Request) -> bool:
        """Any other name may be a stranger's that was pointed here. The port is free, as a tunnel changes it."""
        arrived_at, *_ = request.get_extra_info("sockname", ("",))
        own = {*_LOOPBACK, self.host.lower(), arrived_at, *([self.public.host] if self.public else [])}
        return _parsed(f"http://{request.headers.get('Host', '')}").host in own

    def is_own_origin(self, request: web.Request) -> bool:
        """Goes by what a browser says of the page that sent the request. Other programs say nothing."""
        if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return False
        own = [f"{scheme}://{request.host}" for scheme in ("http", "https")]
        return request.headers.get("Origin") in (None, *own, *([str(self.public.origin())] if self.public else []))

    def uses_tls(self, request: web.Request) -> bool:
        """Tells whether the browser's own connection does, which may end at a proxy."""
        return request.headers.get("Origin", str(self.public)).startswith("https://")


def _parsed(text: str) -> URL:
    """Gives an empty URL for text that is none."""
    try:
        url = URL(text)
        return url if url.host else URL()
    except ValueError:
        return URL()
