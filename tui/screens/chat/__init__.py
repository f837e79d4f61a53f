"""The chat screen: a chain of follow-ups as one conversation."""

from flowdeck.tui.screens.chat.chain import Chain, NewChat
from flowdeck.tui.screens.chat.screen import ChatScreen

__all__ = ["Chain", "ChatScreen", "NewChat"]
