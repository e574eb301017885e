"""What the page is told: each picture's card, and how the background work stands."""

import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fewseg.studio.project import Item

Phase = Literal["loading", "encoding", "learning", "predicting", "ready", "failed"]


@dataclass(frozen=True)
class Outlook:
    """What is kept of a prediction.

    Attributes:
        generation: The number of the fit that made it.
        shares: The part of each slice that it marks.
    """

    generation: int
    confidence: float
    shares: Sequence[float]
    thumbnail: bytes


@dataclass(eq=False)
class Card:
    """A picture in the gallery.

    Attributes:
        revision: The board's, when the card last changed.
        thumbnail: Of the picture under the user's own labels, if any. None until it is asked for.
    """

    item: Item
    drafted: bool
    revision: int = 1
    encoded: bool = False
    error: str = ""
    outlook: Outlook | None = None
    thumbnail: bytes | None = None

    @property
    def generation(self) -> int:
        return self.outlook.generation if self.outlook else 0

    def describe(self) -> dict[str, object]:
        return {
            "id": self.item.id,
            "name": self.item.source.name,
            "revision": self.revision,
            "accepted": self.item.example is not None,
            "drafted": self.drafted,
            "error": self.error,
            "generation": self.generation,
            "confidence": self.outlook.confidence if self.outlook else None,
        }


class Board:
    """Numbers each change to a card, so that a page is sent only those that it has not seen."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self.cards = {card.item.id: card for card in cards}
        self._session = secrets.token_hex(4)
        self._revision = 1
        self._lock = threading.Lock()

    def changed(self, card: Card) -> None:
        with self._lock:
            self._revision = card.revision = self._revision + 1

    def set_error(self, card: Card, error: str) -> None:
        if card.error != error:
            card.error = error
            self.changed(card)

    def since(self, session: str, revision: int) -> dict[str, object]:
        """A page that last heard from another run of the server gets every card."""
        with self._lock:
            seen = revision if session == self._session else 0
            cards = [card.describe() for card in self.cards.values() if card.revision > seen]
            return {"session": self._session, "revision": self._revision, "cards": cards}
