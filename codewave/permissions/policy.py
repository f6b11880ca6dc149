"""One conversation's mode and rules."""

import os
from collections.abc import Iterable
from pathlib import Path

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
from codewave.permissions.outside import judge_fetch, judge_outside_tool
from codewave.permissions.paths import PathJudge, denied_by, is_keys_file
from codewave.permissions.rules import Rule, naming, parse_rule
from codewave.permissions.verdict import ALLOW, Verdict
from codewave.project.saving import read_record, update_record

_PLANNING = Verdict(
    "deny", "Plan mode allows only reading. Present your plan, and wait until it is accepted."
)


class Policy:
    """`warnings` names the rules that were left out; the others hold."""

    def __init__(self, folders: Folders, settings: Settings) -> None:
        self.mode: PermissionMode = settings.permission_mode
        self.warnings: list[str] = []
        self.project = folders.project
        self._folders = folders
        added = [real(locate(folders.project, str(folder))) for folder in settings.add_dir]
        self.warnings += [
            f"The added folder {path} does not exist." for path in added if not os.path.isdir(path)
        ]
        self._open_folders = [folders.project, *added]
        # Outside the project, so that a clone cannot bring any.
        self._saved = folders.state / "approvals" / f"{folders.sessions.name}.json"
        self._deny = self._parse(settings.deny, "deny")
        self._allow = self._parse(settings.allow, "allow")
        try:
            self._allow += self._parse(read_record(self._saved), "allow")
        except FileError as error:
            self.warnings.append(str(error))

    def judge(self, action: Action) -> Verdict:
        """Looks at the disk and may load the shell parser, so call it in a thread."""
        paths = self._paths()
        if isinstance(action, ReadPath):
            verdict = paths.read(action.tool, action.path)
        elif isinstance(action, EditPath):
            verdict = paths.write(action.tool, action.path)
        elif isinstance(action, RunCommand):
            verdict = judge_command(action, paths)
        elif isinstance(action, FetchUrl):
            verdict = judge_fetch(action, paths)
        elif isinstance(action, UseOutsideTool):
            verdict = judge_outside_tool(action, paths)
        elif isinstance(action, AcceptPlan):
            verdict = Verdict("ask", "Accepting this plan ends plan mode.", mode=None)
        else:
            verdict = denied_by(rule) if (rule := naming(self._deny, action.tool)) else ALLOW
        return _PLANNING if paths.mode == "plan" and verdict.changes else verdict

    def hides(self, path: Path) -> bool:
        if is_keys_file(self._folders, path):
            return True
        return bool(self._deny) and self._paths().denying(path, "Read") is not None

    def withholds(self, path: Path) -> bool:
        return self._paths().guards_secret(path)

    def allow_always(self, rules: Iterable[str]) -> None:
        """The rules hold at once, even if saving them then raises a `FileError`."""
        parsed = self._parse(rules, "allow")
        self._allow.extend(parsed)
        update_record(self._saved, {rule.text: "allow" for rule in parsed})

    def _paths(self) -> PathJudge:
        return PathJudge(self._folders, self._open_folders, self.mode, self._allow, self._deny)

    def _parse(self, texts: Iterable[str], kind: str) -> list[Rule]:
        rules = []
        for text in texts:
            try:
                rules.append(parse_rule(text, self.project, denying=kind == "deny"))
            except ValueError as error:
                self.warnings.append(f"Ignored the {kind} rule {text!r}: {error}. The other rules hold.")
        return rules
