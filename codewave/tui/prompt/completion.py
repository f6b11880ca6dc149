"""The list that completes `/commands` and `@files`."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual.content import Content
from textual.widgets import OptionList

from codewave.protocol.slash import SlashCommand, completions
from codewave.tui.prompt.box import PromptBox
from codewave.tui.prompt.files import best_matches, list_files
from codewave.tui.text import one_line

MAX_FILE_CHOICES = 30


@dataclass(frozen=True)
class _Choice:
    word: str
    label: Content
    runs_at_once: bool = False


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
        self._box = box
        self.project = project
        self._word = ""
        self._choices: list[_Choice] = []
        self._files: asyncio.Future[list[str]] | None = None

    def update(self) -> None:
        """Follows the word before the cursor."""
        word = self._word_at_cursor()
        if word == self._word:
            return
        self._word = word
        if word.startswith("@"):
            self.run_worker(partial(self._offer_files, word), exclusive=True)  # type: ignore[arg-type]
            return
        self._files = None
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
            case "enter" if choice.word == self._word:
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
        self._box.type(choice.word + " ", over=len(self._word_at_cursor()))
        self.close()

    def _word_at_cursor(self) -> str:
        before = self._box.before_cursor
        if re.fullmatch(r"/[\w-]*", before) and before == self._box.text:
            return before
        word = before.rpartition(" ")[2]
        return word if word.startswith("@") and not self._box.document[0].startswith("!") else ""

    async def _offer_files(self, word: str) -> None:
        # One listing serves a whole mention, so the next letter must not cancel it.
        self._files = self._files or asyncio.get_running_loop().run_in_executor(
            None, list_files, self.project
        )
        paths = await asyncio.shield(self._files)
        found = await asyncio.to_thread(best_matches, paths, word[1:], MAX_FILE_CHOICES)
        if word == self._word:
            self._offer([_Choice(f'@"{p}"' if " " in p else f"@{p}", Content(one_line(p))) for p in found])

    def _offer(self, choices: list[_Choice]) -> None:
        if choices or self._choices:
            self._choices = choices
            self.set_options(choice.label for choice in choices)
            self.highlighted = 0 if choices else None
            self.display = bool(choices)
