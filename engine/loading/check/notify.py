"""Checks the addresses of `notify`. No message repeats one, since it may hold a key."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.notice_addresses import AddressError, addresses_in, filled, names_in, service_of
from flowdeck.engine.flow.notify import Notify
from flowdeck.engine.flow.problems import Findings, Position

_NOT_FILLED = re.compile(r"\{\{|\$\{(?![A-Za-z_]\w*\})|(?<=[/:=@])\$[A-Z][A-Z\d_]+(?=[/:@?&]|$)|^\$\w")
_WEBHOOKS = {"http": "json", "https": "jsons"}
_EXAMPLE = "An address looks like slack://${SLACK_TOKEN}/#reviews or mailtos://me:${PASSWORD}@example.com."


def check_notify(notify: Notify, findings: Findings, folder: Path) -> None:
    for written in notify.to:
        at = notify.place.of("to").onto(written)
        for address in addresses_in(written) or [""]:
            _check_address(address, at, findings, folder)


def _check_address(address: str, at: Position, findings: Findings, folder: Path) -> None:
    scheme = service_of(address)
    if _NOT_FILLED.search(address):
        findings.error(at, "In an address of `notify`, only ${NAME} is filled in, from the environment or .env.")
    elif not scheme and not address.startswith("${"):
        findings.error(at, f"This address of `notify` does not start with its service. {_EXAMPLE}")
    else:
        _check_with_apprise(address, scheme, at, findings, folder)


def _check_with_apprise(address: str, scheme: str, at: Position, findings: Findings, folder: Path) -> None:
    from apprise import Apprise, NotificationManager

    services: Any = NotificationManager()  # type: ignore[no-untyped-call]
    if scheme and scheme not in services and scheme not in _WEBHOOKS:
        near = findings.closest(scheme, services.schemas())
        hint = f"Did you mean `{near}`?" if near else _EXAMPLE
        findings.error(at, f"`notify` names the service `{scheme}`, which Apprise does not have. {hint}")
    elif names_in(address):
        # A variable may be set only where the run is, and its runner warns if it is not.
        with suppress(AddressError, UsageError):
            if not all(map(Apprise.instantiate, addresses_in(filled(address, environment_in(folder))))):
                names = " and ".join(names_in(address))
                findings.warn(at, f"Apprise cannot use this address of `notify` with the value that {names} has here.")
    elif (service := Apprise.instantiate(address)) is None:
        hint = "A part is wrong or missing."
        if scheme in _WEBHOOKS:
            hint = f"For a webhook of your own, start it with {_WEBHOOKS[scheme]}://."
        findings.error(at, f"Apprise cannot use this {scheme} address of `notify`. {hint}")
    elif at.file and service.url(privacy=True) != service.url():  # type: ignore[no-untyped-call]
        findings.warn(at, "This address of `notify` holds a key, which each run would store. Write ${NAME} for it.")
