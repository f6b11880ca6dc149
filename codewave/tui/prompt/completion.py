"""The list that completes `/commands`, `@files`, and the resources and arguments of MCP servers."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from textual.content import Content
from textual.widgets import OptionList

from codewave.base.values import dataclass
from codewave.errors import CodeWaveError
from codewave.protocol.client import Client
from codewave.protocol.mcp import PROMPT_PREFIX, CompleteArgument, ListResources, Resource
from codewave.protocol.requests import Request
from codewave.protocol.slash import SlashCommand, completions
from codewave.tui.prompt.box import PromptBox
from codewave.tui.prompt.files import best_matches, list_files
from codewave.tui.text import one_line

MAX_FILE_CHOICES = 30

T = TypeVar("T")


@dataclass(frozen=True)
class _Choice:
    word: str
    label: Content
    runs_at_once: bool = False
    ending: str = " "


class CompletionList(OptionList, can_focus=False):
    DEFAULT_CSS = """
    CompletionList {
        display: none;
        height: auto;
        max-height: 8;
        padding: 0 2 0 3;
        border: none;
        background: $panel;
        text-wrap: nowrap;
        text-overflow: ellipsis;
        scrollbar-size-vertical: 1;
        & > .option-list--option { padding: 0 1; }
        & > .option-list--option-highlighted { background: $primary 25%; text-style: bold; }
        &:nocolor > .option-list--option-highlighted { text-style: reverse; }
    }
    """

    def __init__(self, box: PromptBox, project: Path) -> None:
        super().__init__()
        self.own_commands: dict[str, SlashCommand] = {}
        self.client: Callable[[], Client] | None = None
        self._box = box
        self.project = project
        self._word = ""
        self._choices: list[_Choice] = []
        self._files: asyncio.Future[list[str]] | None = None
        self._resources: tuple[Resource, ...] | None = None

    def update(self) -> None:
        """Follows the word before the cursor."""
        word = self._word_at_cursor()
        if word == self._word:
            return
        self._word = word
        if word.startswith("@"):
            self.run_worker(partial(self._offer_files, word), exclusive=True)  # type: ignore[arg-type]
            return
        self._files = self._resources = None
        if " " in word:
            self._offer([])
            self.run_worker(partial(self._offer_values, word), exclusive=True)  # type: ignore[arg-type]
            return
        self._offer(
            [
                _Choice(
                    f"/{command.name}",
                    Content.assemble(
                        f"{one_line(command.usage):24} ", (one_line(command.summary), "$text-muted")
                    ),
                    not command.needs_argument,
                )
                for command in (completions(word[1:], self.own_commands) if word else ())
            ]
        )

    def close(self) -> None:
        """Stays closed until the word changes."""
        self._word = self._word_at_cursor()
        self.workers.cancel_node(self)
        self._resources = None
        self._offer([])

    def takes(self, key: str) -> bool:
        """Acts on a key, if the open list has a use for it. Enter on a whole command is left to run it."""
        if not self._choices:
            return False
        choice = self._choices[self.highlighted or 0]
        match key:
            case "escape":
                self.close()
            case "up":
                self.action_cursor_up()
            case "down":
                self.action_cursor_down()
            case "enter" if choice.word == self._word.rpartition(" ")[2]:
                return False
            case "enter" if " " in self._word and not self.highlighted:  # An argument may be any text.
                return False
            case "tab" | "enter":
                self._accept(choice)
                return key == "tab" or not choice.runs_at_once
            case _:
                return False
        return True

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._accept(self._choices[event.option_index])

    def _accept(self, choice: _Choice) -> None:
        self._box.type(choice.word + choice.ending, over=len(self._word_at_cursor().rpartition(" ")[2]))
        self.close()

    def _word_at_cursor(self) -> str:
        """In an argument of a server's prompt, the whole line."""
        before = self._box.before_cursor
        if re.fullmatch(r"/[\w-]*", before) and before == self._box.text:
            return before
        word = before.rpartition(" ")[2]
        if before.startswith(PROMPT_PREFIX) and before == self._box.text and not word.startswith("@"):
            return before
        return word if word.startswith("@") and not self._box.document[0].startswith("!") else ""

    async def _offer_files(self, word: str) -> None:
        # One listing serves a whole mention, so the next letter must not cancel it.
        self._files = self._files or asyncio.get_running_loop().run_in_executor(
            None, list_files, self.project
        )
        paths = await asyncio.shield(self._files)
        found = await asyncio.to_thread(best_matches, paths, word[1:], MAX_FILE_CHOICES)
        if word != self._word:
            return
        files = [_Choice(f'@"{p}"' if " " in p else f"@{p}", Content(one_line(p))) for p in found]
        self._offer(files + _matching(self._resources or (), word[1:]))
        if self._resources is None:
            self._resources = ()
            self.run_worker(self._add_resources, group="resources", exclusive=True)  # type: ignore[arg-type]

    async def _add_resources(self) -> None:
        """Once for a mention. Files do not wait for a server, and what is highlighted stays."""
        if (resources := await self._ask(ListResources())) and self._resources == ():
            self._resources, highlighted = resources, self.highlighted
            self._offer(self._choices + _matching(resources, self._word[1:]))
            self.highlighted = highlighted or self.highlighted

    async def _offer_values(self, line: str) -> None:
        values = await self._ask(CompleteArgument(line))
        if line == self._word:
            self._offer([_Choice(one_line(value), Content(one_line(value))) for value in values])

    async def _ask(self, request: Request[tuple[T, ...]]) -> tuple[T, ...]:
        with contextlib.suppress(CodeWaveError):
            return await self.client().request(request) if self.client else ()
        return ()

    def _offer(self, choices: list[_Choice]) -> None:
        if choices or self._choices:
            self._choices = choices
            self.set_options(choice.label for choice in choices)
            self.highlighted = 0 if choices else None
            self.display = bool(choices)


def _matching(resources: tuple[Resource, ...], query: str) -> list[_Choice]:
    """A template is completed up to its first `{part}`."""
    query, choices = query.lower(), []
    for resource in resources:
        if query in f"{resource.mention} {resource.name}".lower():
            start, brace, _ = resource.mention.partition("{")
            label = Content.assemble(
                one_line(resource.mention), (f"  {one_line(resource.name)}", "$text-muted")
            )
            choices.append(_Choice(f"@{one_line(start)}", label, ending="" if brace else " "))
    return choices[:MAX_FILE_CHOICES]
