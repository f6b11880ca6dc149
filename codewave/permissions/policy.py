"""One conversation's mode and rules."""

import asyncio
import copy
import functools
import os
import re
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path
from urllib.parse import urlsplit

from codewave.base.concurrency import Changes, despite_cancel
from codewave.base.confinement import Confinement
from codewave.base.values import dataclass
from codewave.config import Folders, PermissionMode, RuleKind, Settings
from codewave.files.disk import locate, real
from codewave.permissions.actions import (
    AcceptPlan,
    Action,
    EditPath,
    FetchUrl,
    ReadPath,
    RunCommand,
    UseOutsideTool,
)
from codewave.permissions.commands import judge_command
from codewave.permissions.on_machines import judge_on_machine
from codewave.permissions.paths import PathJudge, denied_by, is_keys_file, linked_settings
from codewave.permissions.placement import judge_in_auto, only_reads_inside, with_network_denies
from codewave.permissions.rulebook import SAVED, SESSION, Rulebook
from codewave.permissions.rules import HostRule, Rule, naming, parse_rule
from codewave.permissions.sandbox import Reach, Sandbox
from codewave.permissions.verdict import ALLOW, Verdict
from codewave.project.skills import linked_skills, skill_shelves

_PLANNING = Verdict(
    "deny", "Plan mode allows only reading. Present your plan, and wait until it is accepted."
)


@dataclass
class _Common:
    """What a policy shares with those of its worktrees."""

    mode: PermissionMode
    twins: dict[Path, Path] = field(default_factory=dict)
    revision: int = 0


class Policy:
    """`warnings` names the rules that were left out. `changes` announces each new rule or mode."""

    def __init__(self, folders: Folders, settings: Settings) -> None:
        self._common = _Common(settings.permission_mode)
        self.project, self._folders = folders.project, folders
        self.book, self.sandbox, self.changes = (
            Rulebook(folders, settings),
            Sandbox(folders, settings),
            Changes(),
        )
        added = [real(locate(folders.project, str(folder))) for folder in settings.add_dir]
        missing = [f"The added folder {path} does not exist." for path in added if not os.path.isdir(path)]
        self.warnings = [*missing, *self.book.warnings]
        self._open_folders = self._open_in_project = [folders.project, *added]
        self._shelves = skill_shelves(folders)
        self._skills = list(dict.fromkeys([*self._shelves, *linked_skills(folders)]))

    @property
    def mode(self) -> PermissionMode:
        return self._common.mode

    @mode.setter
    def mode(self, mode: PermissionMode) -> None:
        self._common.mode = mode
        self._announce()

    @property
    def revision(self) -> int:
        return self._common.revision

    def in_checkout(self, checkout: Path, original: Path) -> "Policy":
        """For a worktree of `original`. What is allowed moves there; a deny holds in both."""
        twin, common = copy.copy(self), self._common
        twin._open_folders = [
            checkout / folder.relative_to(original) if folder.is_relative_to(original) else folder
            for folder in self._open_in_project
        ]
        twin.project = twin._open_folders[0]
        common.twins = {**common.twins, checkout: original}
        return twin

    def judge(self, action: Action, confinable: bool = False, mode: PermissionMode | None = None) -> Verdict:
        """Looks at the disk, and may start git or the probe, so call it in a thread.

        A command is judged as one that runs unconfined, unless it is `confinable`.
        """
        paths = self._paths(mode)
        if paths.mode == "auto" and (refusal := self.sandbox.refusal()):
            return Verdict("deny", f"Auto mode needs the sandbox. {refusal}")
        if isinstance(action, RunCommand) and not action.machine:
            verdict = self._judge_command(action, confinable, paths)
        else:
            verdict = _judge(action, paths)
        if paths.mode == "plan" and verdict.changes:
            return _PLANNING
        # An ask rule reaches as far as a deny in its place would, and no mode or allow rule lifts it.
        if self.book.rules("ask") and verdict.kind != "deny":
            asking = replace(self._asking(), is_confined=verdict.is_confined)
            if rule := _judge(action, asking).rule:
                why = f"The ask rule {rule} covers this. {verdict.why}".strip()
                return replace(verdict, kind="ask", why=why, rules=(), mode=None, rule=rule)
        return verdict

    def covers(self, text: str, action: Action) -> bool:
        """Whether that rule, as a deny, would reach the action. Blocks. A bad rule is a ValueError."""
        rule = parse_rule(text, self.project, denying=True)
        return _judge(action, PathJudge(*self._places(), "bypass", (), [rule], True, False)).kind != "allow"

    def confinement(self, action: RunCommand, verdict: Verdict) -> Confinement:
        """Blocks."""
        return self._confined(self._open_folders if verdict.changes else (), action.network)

    def for_reading(self) -> Confinement:
        """Blocks."""
        return self._confined((), False)

    def hides(self, path: Path) -> bool:
        if is_keys_file(self._folders, path):
            return True
        return bool(self.book.rules("deny")) and self._paths().denying(path, "Read") is not None

    def withholds(self, path: Path) -> bool:
        return self._paths().is_guarded_secret(path) or bool(
            self.book.rules("ask") and self._asking().denying(path, "Read")
        )

    def guards(self, path: Path) -> bool:
        return self.hides(path) or self.withholds(path)

    async def add_rules(self, kind: RuleKind, texts: Sequence[str], *, save: bool) -> None:
        """The rules hold at once, even if saving them then raises a `FileError`."""
        texts = self.book.add(kind, texts, SAVED if save else SESSION)
        self._announce()
        if save:
            await despite_cancel(asyncio.to_thread(self.book.store, kind, texts))

    async def remove_rule(self, kind: RuleKind, text: str) -> bool:
        """False if there is no such rule that may be removed."""
        found = [e for e in self.book.entries if (e.kind, e.rule.text) == (kind, text) and e.is_removable]
        self.book.remove(found)
        self._announce()
        if any(entry.source == SAVED for entry in found):
            await despite_cancel(asyncio.to_thread(self.book.store, kind, [text], keep=False))
        return bool(found)

    def _confined(self, writable: Sequence[Path], network: bool) -> Confinement:
        rules = [*self.book.rules("deny"), *self.book.rules("ask")]
        protected, readable = linked_settings(self._folders), [*self._open_folders[1:], *self._shelves]
        reach = Reach(self.project, writable, network, self.guards, rules, protected, readable)
        return self.sandbox.confine(reach)

    def _announce(self) -> None:
        self._common.revision += 1
        self.changes.announce()

    def _judge_command(self, action: RunCommand, confinable: bool, paths: PathJudge) -> Verdict:
        paths = with_network_denies(action, paths)
        if paths.mode == "auto":
            return judge_in_auto(action if confinable else replace(action, unsandboxed=True), paths)
        verdict = judge_command(action, paths)
        if verdict.kind == "deny" or paths.mode == "bypass":
            return verdict
        if confinable and only_reads_inside(action, paths, verdict) and not self.sandbox.refusal():
            return Verdict("allow", is_confined=True)
        return replace(verdict, rules=()) if action.unsandboxed and action.tool == "Bash" else verdict

    def _paths(self, mode: PermissionMode | None = None) -> PathJudge:
        mode, allow = mode or self.mode, self.book.rules("allow")
        if self.project != self._folders.project:
            allow = [_moved(rule.text, self.project) for rule in allow]
        is_bypass, deny = mode == "bypass", self.book.rules("deny")
        return PathJudge(*self._places(), mode, allow, deny, is_bypass, not is_bypass, skills=self._skills)

    def _asking(self) -> PathJudge:
        return PathJudge(*self._places(), "bypass", (), self.book.rules("ask"), True, False)

    def _places(self) -> tuple[Folders, Path, dict[Path, Path], list[Path]]:
        return self._folders, self.project, self._common.twins, self._open_folders


@functools.lru_cache(4096)
def _moved(text: str, checkout: Path) -> Rule:
    return parse_rule(text, checkout, denying=False)


def _judge(action: Action, paths: PathJudge) -> Verdict:
    match action:
        case ReadPath(tool, path):
            return paths.read(tool, path)
        case EditPath(tool, path):
            return paths.write(tool, path)
        case RunCommand() if action.machine:
            return judge_on_machine(action, paths)
        case RunCommand():
            return judge_command(action, with_network_denies(action, paths))
        case FetchUrl():
            return _judge_fetch(action, paths)
        case UseOutsideTool():
            return _judge_outside_tool(action, paths)
        case AcceptPlan():
            return Verdict("ask", "Accepting this plan ends plan mode.", mode=None)
    return denied_by(rule) if (rule := naming(paths.deny, action.tool)) else ALLOW


def _judge_fetch(action: FetchUrl, judge: PathJudge) -> Verdict:
    host = (urlsplit(action.url).hostname or "").rstrip(".")

    def matching(rules: Sequence[Rule]) -> Rule | None:
        for_host = (rule for rule in rules if isinstance(rule, HostRule) and rule.matches(host))
        return naming(rules, action.tool) or next(for_host, None)

    if rule := matching(judge.deny):
        return denied_by(rule)
    if judge.is_lenient or matching(judge.allow):
        return ALLOW
    return Verdict("ask", f"It sends a request to {host}.", (f"WebFetch({host})",))


def _judge_outside_tool(action: UseOutsideTool, judge: PathJudge) -> Verdict:
    """A rule names the tool, as `mcp__SERVER__TOOL`, or all of a server's, as `mcp__SERVER`."""
    server = "__".join(action.tool.split("__")[:2])
    if rule := naming(judge.deny, action.tool, server):
        return denied_by(rule)
    unknown = "The agent does not say what this call acts on, and {} may deny it."
    if rule := next((rule for rule in judge.deny if rule.tool == action.acts_as), None):
        return Verdict("deny", unknown.format(rule.text), rule=rule.text)
    if action.acts_as == "Bash" and (
        rule := next((r for r in judge.deny if r.tool in ("Read", "Edit")), None)
    ):
        return Verdict("ask", unknown.format(rule.text), (), True, None, rule.text)
    if judge.is_lenient or naming(judge.allow, action.tool, server):
        return Verdict("allow", changes=True)
    rules = (action.tool,) if re.fullmatch(r"(mcp|acp)__[\w-]+", action.tool) else ()
    return Verdict("ask", "It is another program's tool, whose effects are unknown.", rules, changes=True)
