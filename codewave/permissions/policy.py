"""One conversation's mode and rules."""

import copy
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from codewave.config import Folders, PermissionMode, Settings
from codewave.errors import FileError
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
from codewave.permissions.paths import PathJudge, denied_by, is_keys_file
from codewave.permissions.rules import HostRule, Rule, naming, parse_rule
from codewave.permissions.verdict import ALLOW, Verdict
from codewave.project.restrictions import load_restrictions
from codewave.project.saving import read_record, update_record

_PLANNING = Verdict(
    "deny", "Plan mode allows only reading. Present your plan, and wait until it is accepted."
)


@dataclass
class _Common:
    """What a policy shares with those of its worktrees. `allow` has the same rules for each root."""

    mode: PermissionMode
    allow: dict[Path, list[Rule]] = field(default_factory=dict)
    twins: dict[Path, Path] = field(default_factory=dict)


class Policy:
    """`warnings` names the rules that were left out; the others hold."""

    def __init__(self, folders: Folders, settings: Settings) -> None:
        self._common = _Common(settings.permission_mode)
        self.warnings: list[str] = []
        self.project = folders.project
        self._folders = folders
        added = [real(locate(folders.project, str(folder))) for folder in settings.add_dir]
        self.warnings += [
            f"The added folder {path} does not exist." for path in added if not os.path.isdir(path)
        ]
        self._open_folders = self._open_in_project = [folders.project, *added]
        # Outside the project, so that a clone cannot bring any.
        self._saved = folders.state / "approvals" / f"{folders.sessions.name}.json"
        allow = self._common.allow[self.project] = self._parse(settings.allow, "allow")
        self._deny, self._ask = self._parse(settings.deny, "deny"), self._parse(settings.ask, "ask")
        restrictions, problems = load_restrictions(folders)
        self.warnings += problems
        for found in restrictions:
            rules = self._deny if found.kind == "deny" else self._ask
            rules += self._parse([found.rule], found.kind, found.base, f" in {found.source}")
        try:
            allow += self._parse(read_record(self._saved), "allow")
        except FileError as error:
            self.warnings.append(str(error))

    @property
    def mode(self) -> PermissionMode:
        return self._common.mode

    @mode.setter
    def mode(self, mode: PermissionMode) -> None:
        self._common.mode = mode

    def in_checkout(self, checkout: Path, original: Path) -> "Policy":
        """For a worktree of `original`. What is allowed moves there; a deny holds in both."""
        twin, common = copy.copy(self), self._common
        twin._open_folders = [
            checkout / folder.relative_to(original) if folder.is_relative_to(original) else folder
            for folder in self._open_in_project
        ]
        twin.project = twin._open_folders[0]
        common.allow[twin.project] = twin._parse([rule.text for rule in common.allow[self.project]], "allow")
        common.twins = {**common.twins, checkout: original}
        return twin

    def judge(self, action: Action) -> Verdict:
        """Looks at the disk, and may start git or load the shell parser, so call it in a thread."""
        verdict = _judge(action, paths := self._paths())
        if paths.mode == "plan" and verdict.changes:
            return _PLANNING
        # An ask rule reaches as far as a deny in its place would, and no mode or allow rule lifts it.
        if self._ask and verdict.kind != "deny" and (rule := _judge(action, self._asking()).rule):
            why = f"The ask rule {rule} covers this. {verdict.why}".strip()
            return Verdict("ask", why, changes=verdict.changes, mode=None, rule=rule)
        return verdict

    def hides(self, path: Path) -> bool:
        if is_keys_file(self._folders, path):
            return True
        return bool(self._deny) and self._paths().denying(path, "Read") is not None

    def withholds(self, path: Path) -> bool:
        return self._paths().is_guarded_secret(path) or bool(
            self._ask and self._asking().denying(path, "Read")
        )

    def guards(self, path: Path) -> bool:
        return self.hides(path) or self.withholds(path)

    def allow_always(self, rules: Iterable[str]) -> None:
        """The rules hold at once, even if saving them then raises a `FileError`."""
        texts = [rule.text for rule in self._parse(rules, "allow")]
        for root, allow in list(self._common.allow.items()):
            allow.extend(self._parse(texts, "allow", root))
        update_record(self._saved, dict.fromkeys(texts, "allow"))

    def _paths(self) -> PathJudge:
        mode, is_bypass = self.mode, self.mode == "bypass"
        allow = self._common.allow[self.project]
        return PathJudge(*self._places(), mode, allow, self._deny, is_bypass, not is_bypass)

    def _asking(self) -> PathJudge:
        return PathJudge(*self._places(), "bypass", (), self._ask, True, False)

    def _places(self) -> tuple[Folders, Path, dict[Path, Path], list[Path]]:
        return self._folders, self.project, self._common.twins, self._open_folders

    def _parse(
        self, texts: Iterable[str], kind: str, base: Path | None = None, source: str = ""
    ) -> list[Rule]:
        rules = []
        for text in texts:
            try:
                rules.append(parse_rule(text, base or self.project, denying=kind != "allow"))
            except ValueError as error:
                warning = f"Ignored the {kind} rule {text!r}{source}: {error}. The other rules hold."
                self.warnings += [warning] * (warning not in self.warnings)
        return rules


def _judge(action: Action, paths: PathJudge) -> Verdict:
    match action:
        case ReadPath(tool, path):
            return paths.read(tool, path)
        case EditPath(tool, path):
            return paths.write(tool, path)
        case RunCommand():
            return judge_command(action, paths)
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
    if judge.is_lenient or naming(judge.allow, action.tool, server):
        return Verdict("allow", changes=True)
    rules = (action.tool,) if re.fullmatch(r"(mcp|acp)__[\w-]+", action.tool) else ()
    return Verdict("ask", "It is another program's tool, whose effects are unknown.", rules, changes=True)
