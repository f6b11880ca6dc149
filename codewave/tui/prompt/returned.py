"""Claims the prompts that a conversation has handed back, and puts them in the box."""

from collections.abc import Awaitable, Callable

from codewave import events
from codewave.protocol.client import Client
from codewave.protocol.requests import Claim
from codewave.tui.conversations import Conversations
from codewave.tui.prompt.composer import Composer


class Returned:
    """`late` has what was claimed as the app ended, and so never reached the box."""

    def __init__(
        self, conversations: Conversations, composer: Composer, when_quiet: Callable[[], Awaitable[None]]
    ) -> None:
        self.late: list[str] = []
        self._conversations, self._composer, self._when_quiet = conversations, composer, when_quiet
        conversations.listeners.append(self._hear)
        conversations.on_switch.append(self._attached)

    def claim_own(self, client: Client) -> None:
        submitted = self._conversations.submitted
        if own := tuple(each for each in client.snapshot.activity.returned if each in submitted):
            self._conversations.start(self._claim(client, own, is_old=False), before_keys=True)

    def _hear(self, event: events.Event, client: Client) -> None:
        if (
            isinstance(event, events.PromptsReturned | events.Resynced)
            and client is self._conversations.shown
        ):
            self.claim_own(client)

    def _attached(self) -> None:
        client = self._conversations.shown
        if found := tuple(client.snapshot.activity.returned):
            self._conversations.start(self._claim_when_quiet(client, found))

    async def _claim_when_quiet(self, client: Client, prompt_ids: tuple[str, ...]) -> None:
        """Or an Enter that was typed ahead would send them."""
        await self._when_quiet()
        if client is self._conversations.shown:
            self._conversations.start(self._claim(client, prompt_ids, is_old=True), before_keys=True)

    async def _claim(self, client: Client, prompt_ids: tuple[str, ...], *, is_old: bool) -> None:
        texts, composer = list(await client.request(Claim(prompt_ids))), self._composer
        if not composer.box.is_running:
            self.late += texts
        elif texts and is_old:
            composer.restore([piece for text in texts for piece in ("\n", text)][1:])
        elif texts:
            composer.box.put_back(texts)
        composer.hurry()  # The host no longer stores them.
