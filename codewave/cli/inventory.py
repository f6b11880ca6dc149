"""For `codewave doctor`: what people's files define, and what was found in them and is not used."""

import contextlib
import os
import shlex
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from codewave.base.locations import claude_home, codex_home, down_to
from codewave.config import Folders, Settings
from codewave.errors import UsageError
from codewave.files.disk import shown
from codewave.permissions.policy import Policy
from codewave.project.agent_types import load_agent_types
from codewave.project.claude_settings import hook_in_words
from codewave.project.consent import Consent, consents
from codewave.project.instructions import standing_instructions
from codewave.project.places import Guarded
from codewave.project.prompt_commands import load_prompt_commands
from codewave.project.settings import all_mcp_servers, in_use
from codewave.project.skills import all_skills
from codewave.project.workflows import load_workflow, workflow_files

Finding = tuple[Literal["ok", "skip", "warn", "FAIL"], str]

_OF_CLAUDE = {
    "rules": "Import the files that you need in AGENTS.md, as @path.",
    "plugins": "Link a plugin's skills, commands and agents into your own folders.",
    "output-styles": "Put the text in AGENTS.md.",
}
_OF_CODEX = {
    "config.toml": "Set the model and MCP servers in CodeWave's config.toml.",
    "prompts": "Link it as commands/ in the settings folder.",
    "rules": "Write them as allow, ask and deny rules.",
    "hooks.json": "Write them as [[hooks]].",
}


class Inventory:
    """Loads as a conversation does, and starts nothing."""

    def __init__(self, folders: Folders, settings: Settings, trusts_project: bool) -> None:
        self._folders, self._settings, self._trusts_project = folders, settings, trusts_project

    def by_topic(self) -> dict[str, Iterator[Finding]]:
        return {
            "instructions": self._instructions(),
            "skills": self._skills(),
            "commands": self._commands(),
            "agents": self._agents(),
            "workflows": self._workflows(),
            "hooks": self._hooks(),
            "rules": self._rules(),
            "mcp": self._mcp(),
            "other": self._other(),
        }

    @cached_property
    def _policy(self) -> Policy | None:
        with contextlib.suppress(UsageError):  # The check of the settings says why.
            return Policy(self._folders, self._settings)
        return None

    @property
    def _guards(self) -> Guarded:
        return self._policy.guards if self._policy else lambda _path: False

    @cached_property
    def _consents(self) -> list[Consent]:
        return consents(self._folders, self._trusts_project)

    def _instructions(self) -> Iterator[Finding]:
        found = standing_instructions(self._folders, self._guards)
        found.text()  # Only this finds what is too long.
        for file in found.files.values():
            imported = f", imported by {self._shown(file.importer)}" if file.importer else ""
            yield "ok", f"{self._shown(file.path)}{imported}"
        yield from _left_out(found.notes, found.problems)

    def _skills(self) -> Iterator[Finding]:
        notes: list[str] = []
        skills, problems = all_skills(self._folders, self._guards, notes)
        yield from self._by_folder((name, skill.folder.parent) for name, skill in skills.items())
        yield from _left_out(notes, problems)

    def _commands(self) -> Iterator[Finding]:
        notes: list[str] = []
        commands, problems = load_prompt_commands(self._folders, self._guards, notes)
        files = ((name, command.source) for name, command in commands.items() if command.source)
        yield from self._by_folder((f"/{name}", p.parent) for name, p in files if p.name != "SKILL.md")
        yield from _left_out(notes, problems)

    def _agents(self) -> Iterator[Finding]:
        notes: list[str] = []
        trusted, above = self._settings.trust, self._settings.trusted_above
        types, problems = load_agent_types(
            self._folders, self._guards, trusted=trusted, trusted_above=above, notes=notes
        )
        yield from self._by_folder((name, kind.source.parent) for name, kind in types.items() if kind.source)
        yield from _left_out(notes, problems)

    def _workflows(self) -> Iterator[Finding]:
        loaded = []
        for name, path in sorted(workflow_files(self._folders).items()):
            try:
                load_workflow(self._folders, name)
                loaded.append((name, path.parent))
            except UsageError as error:
                yield "warn", str(error)
        yield from self._by_folder(loaded)

    def _hooks(self) -> Iterator[Finding]:
        used = in_use(self._consents)
        sources = {offer.hook: self._shown(offer.source) for offer in used}
        for hook in self._settings.hooks:
            yield "ok", f"{hook_in_words(hook)} (from {sources.get(hook, 'config.toml')})"
        for consent in self._consents:
            off = (f"{o.words}: disableAllHooks is set." for o in consent.agreed if o.hook and o not in used)
            yield from _left_out([*self._without_a_yes(consent, False), *off, *consent.folder.unused_hooks])

    def _rules(self) -> Iterator[Finding]:
        if self._policy:
            groups: dict[tuple[str, str], list[str]] = {}
            for entry in self._policy.book.listed():
                groups.setdefault((entry.kind, entry.source), []).append(entry.rule.text)
            for (kind, source), rules in groups.items():
                yield "ok", f"{kind} {', '.join(rules)} (from {source})"
            yield from _left_out(self._policy.book.notes)
        for consent in self._consents:
            yield from _left_out(self._without_a_yes(consent, True))

    def _mcp(self) -> Iterator[Finding]:
        servers, problems = all_mcp_servers(self._folders, self._settings)
        for name, server in servers.items():
            # Arguments and addresses often hold tokens, and people paste this list into reports.
            host = (
                urlsplit(server.url or "").netloc.rpartition("@")[2] if "[" not in (server.url or "") else ""
            )
            yield (
                "ok",
                f"{name}: {shlex.join(server.command[:1]) or host or 'by address'}; it was not started.",
            )
        yield from _left_out([], problems)

    def _other(self) -> Iterator[Finding]:
        for consent in self._consents:
            yield from _left_out(consent.folder.unused)
        known = {claude_home(): _OF_CLAUDE, codex_home(): _OF_CODEX}
        for folder in down_to(self._folders.project):
            known |= {folder / ".claude": _OF_CLAUDE, folder / ".codex": _OF_CODEX}
        paths = {folder / name: remedy for folder, names in known.items() for name, remedy in names.items()}
        state = Path(os.path.expanduser(os.environ.get("CLAUDE_CONFIG_DIR") or "~"), ".claude.json")
        paths[state] = "Put any MCP servers that it has under [mcp] in config.toml."
        for path in filter(os.path.exists, paths):
            yield "skip", f"{path}: CodeWave does not read it. {paths[path]}"

    def _without_a_yes(self, consent: Consent, of_rules: bool) -> Iterator[str]:
        reasons = (
            (consent.unanswered, "you have not agreed to it yet."),
            (consent.declined, "you said no. codewave doctor --ask-again forgets that."),
        )
        for offers, reason in reasons:
            for offer in offers:
                if bool(offer.rule) == of_rules:
                    yield f"{offer.words} (from {self._shown(offer.source)}): {reason}"

    def _by_folder(self, found: Iterable[tuple[str, Path]]) -> Iterator[Finding]:
        groups: dict[Path, list[str]] = {}
        for name, folder in found:
            groups.setdefault(folder, []).append(name)
        for folder, names in groups.items():
            yield "ok", f"{', '.join(names)} (from {self._shown(folder)})"

    def _shown(self, path: Path) -> str:
        return shown(self._folders.project, path)


def _left_out(notes: Iterable[str], problems: Iterable[str] = ()) -> Iterator[Finding]:
    yield from (("skip", note) for note in notes)
    yield from (("warn", problem) for problem in problems)
