"""`client.talk`: messages to a run's agents, follow-ups and chats."""

import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.journal.events import MessageSent
from flowdeck.engine.journal.mailbox import Letter
from flowdeck.engine.journal.speakers import find_recipient
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.reading import Follower

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client
    from flowdeck.engine.flow.flow import AgentFlow
    from flowdeck.engine.runner.launch import Launch


@dataclass(frozen=True)
class Said:
    """What came of `say`: a message in the same run, or else a follow-up, which still needs a runner."""

    run_id: str
    letter: Letter | None = None
    # The follow-up's flow, for `runs.host`.
    flow: "AgentFlow | None" = None


class Talk:
    def __init__(self, client: "Client") -> None:
        self._client, self._store = client, client.store

    def say(self, run_id: str, text: str, *, to: str = "", now: bool = False, flow: "AgentFlow | None" = None) -> Said:
        """Queues a message for an unfinished run, or creates the follow-up of a completed one.

        `to` is a step's name, a member's id or an address. Raises UsageError, with nothing stored, if it fits
        nobody or several. `flow` is for the follow-up of a flow that has no file.
        """
        from flowdeck.engine.runner.answers import without_keys

        text, to = _checked(text), to.strip()
        follower = Follower(self._store, run_id)
        follower.poll()
        view = follower.view
        if view.status == "completed":
            return self._follow_up(view, text, to, flow)
        if view.status == "cancelled" or view.cancel_asked:
            raise UsageError(f"The run {run_id} was cancelled, so nobody is left to hear it: flowdeck rerun {run_id}")
        address = find_recipient(view, to).address
        text = without_keys(self._store, run_id, text)
        sent = MessageSent(id=secrets.token_hex(6), to=to, address=address, text=text, now=now, by=self._client.by)
        self._store.send(run_id, sent)
        follower.poll()
        return Said(run_id, view.mailbox.get(sent.id))

    def chat_partner(self, flow: "AgentFlow", member: str = "") -> str:
        """Names the agent or team that a chat would be with. Raises UsageError if `member` fits nobody."""
        from flowdeck.engine.flow.focus import find_partner

        return find_partner(flow, member).name

    def start_chat(self, flow: "AgentFlow", text: str, launch: "Launch", *, member: str = "") -> Said:
        """Creates the first run of a chat with one of the flow's agents or teams. `say` adds each later one."""
        from flowdeck.engine.runner.follow_ups import create_chat

        run_id, flow = create_chat(self._store, flow, launch, _checked(text), member=member, by=self._client.by)
        self._client.on_work(run_id)
        return Said(run_id, flow=flow)

    def chain(self, run_id: str) -> list[str]:
        """Lists the runs of a conversation, from its first to this one."""
        ids = [run_id]
        while (earlier := self._store.created(ids[-1], brief=True).options.follows) and self._store.runs(
            earlier, limit=1
        ):
            ids.append(earlier)
        return ids[::-1]

    def _follow_up(self, view: RunView, text: str, to: str, flow: "AgentFlow | None") -> Said:
        from flowdeck.engine.runner.follow_ups import create_follow_up

        run_id, flow = create_follow_up(self._store, view, text, to=to, by=self._client.by, flow=flow)
        self._client.on_work(run_id)
        return Said(run_id, flow=flow)


def _checked(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("The message is empty. Give the text to say.")
    if len(data := text.encode(errors="replace")) > MAX_OUTPUT_BYTES:
        raise UsageError(f"The message is more than {MAX_OUTPUT_BYTES >> 20} MB. Put it in a file, and name the file.")
    return data.decode()
