"""Who hears of a run: the flow's `notify`, and FLOWDECK_NOTIFY."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from flowdeck.engine.base.notice_addresses import DEFAULT_OCCASIONS, VARIABLE, addresses_in, service_of
from flowdeck.engine.journal.events import Options

if TYPE_CHECKING:
    from flowdeck.engine.flow.notify import Notify


class Receiver(msgspec.Struct, frozen=True):
    # As it was written, with any `${NAME}` still in it.
    address: str
    # What a warning calls it, since the address may hold a key.
    label: str
    occasions: tuple[str, ...] = DEFAULT_OCCASIONS
    with_content: bool = False

    def __repr__(self) -> str:
        return f"<Receiver {self.label}>"


def receivers_of(notify: "Notify | None", environment: Mapping[str, str], options: Options) -> list[Receiver]:
    """A rehearsal, a flow's test and an eval's row have none."""
    if options.script is not None or options.eval_id:
        return []
    receivers: dict[str, Receiver] = {}
    if notify:
        # Whoever chats is there to read the reply.
        occasions = tuple(name for name in notify.on if name != "completed" or not options.talk)
        for address, label in _labelled(notify.to, "`notify`"):
            receivers.setdefault(address, Receiver(address, label, occasions, notify.content))
    for address, label in _labelled([environment.get(VARIABLE, "")], VARIABLE):
        receivers.setdefault(address, Receiver(address, label))
    return list(receivers.values())


def _labelled(texts: list[str], source: str) -> list[tuple[str, str]]:
    addresses = [address for text in texts for address in addresses_in(text)]
    labels = []
    for number, address in enumerate(addresses, 1):
        place = f"address {number} of {source}" if len(addresses) > 1 else source
        labels.append(f"{place} ({service})" if (service := service_of(address)) else place)
    return list(zip(addresses, labels, strict=True))
