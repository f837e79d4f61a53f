"""The certificate authorities that Flowdeck's own requests trust."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ssl


@cache
def trusted(own_file: str | None) -> "ssl.SSLContext":
    """Trusts the system's authorities, and those in the user's file or else certifi's, since some Pythons find none."""
    import ssl

    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(own_file or certifi.where())
    if own_file:
        # From Python 3.13 on, this flag refuses many companies' own authorities.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
