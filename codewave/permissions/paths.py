"""Judges reading and writing a path, by where it really leads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from codewave.base.locations import claude_home, down_to
from codewave.base.values import dataclass
from codewave.config import Folders, PermissionMode
from codewave.files.disk import real, shown
from codewave.files.secrets import has_secret_name, is_secret
from codewave.permissions.rules import PathRule, Rule, naming, rule_for_path
from codewave.permissions.sandbox.places import CONFIGURING
from codewave.permissions.verdict import ALLOW, Verdict
from codewave.project.claude_settings import FILE_NAMES
from codewave.project.layers import PROJECT_FILE
from codewave.project.saving import keys_file

# What is written there runs later, or decides what may run.
_PROTECTED = (".git", ".codewave", ".claude")
_KEYS = Verdict("deny", "That file holds the user's API keys. Do not try it another way.")


@dataclass(frozen=True)
class PathJudge:
    """`open_folders` are the project and the added folders, with their links resolved.

    `is_lenient` holds in bypass, and for a command that a rule allows. That alone opens no secret file.
    In a worktree, `root` is the project's folder there, and `twins` pairs each checkout with the original.
    `skills` are the folders outside the project whose files a skill may name.
    """

    folders: Folders
    root: Path
    twins: Mapping[Path, Path]
    open_folders: Sequence[Path]
    mode: PermissionMode
    allow: Sequence[Rule]
    deny: Sequence[Rule]
    is_lenient: bool
    guards_secrets: bool
    is_confined: bool = False
    skills: Sequence[Path] = ()

    @property
    def on_disk(self) -> "PathJudge":
        """For a command's own reads. In auto none asks, since the sandbox hides the secret files."""
        return replace(self, guards_secrets=False) if self.is_confined and self.mode == "auto" else self

    @property
    def hides_files(self) -> bool:
        return any(isinstance(rule, PathRule) and rule.tool == "Read" for rule in self.deny)

    def denying(self, path: Path, *families: str) -> PathRule | None:
        """A deny holds for the name that was used, and for the file behind it."""
        rules = [rule for rule in self.deny if isinstance(rule, PathRule) and rule.tool in families]
        names: tuple[Path, ...] = (Path(os.path.normpath(path)), real(path)) if rules else ()
        originals = (
            original / name.relative_to(checkout)
            for checkout, original in self.twins.items()
            for name in names
            if name.is_relative_to(checkout)
        )
        names = (*names, *originals)
        return next((rule for rule in rules if any(map(rule.matches, names))), None)

    def is_guarded_secret(self, path: Path) -> bool:
        """Whether it is a secret file, by its own name or the one behind it, that no rule spells out."""
        if not self.guards_secrets or not (
            is_secret(path) or (os.path.islink(path) and is_secret(real(path)))
        ):
            return False
        target = real(path)
        return not any(_spells_out(rule, target) for rule in self._allowing(target, "Read", "Edit"))

    def read(self, tool: str, path: Path) -> Verdict:
        if rule := self.denying(path, "Read") or naming(self.deny, tool, "Read"):
            return denied_by(rule)
        if is_keys_file(self.folders, path):
            return _KEYS
        target = real(path)
        if any(map(self.is_guarded_secret, {path, target})):
            return self._ask("Read", target, "may hold secrets")
        if self.is_lenient or self._inside(target) or self._is_task_log(target):
            return ALLOW
        if any(target.is_relative_to(folder) for folder in self.skills):
            return ALLOW
        if naming(self.allow, tool, "Read") or self._allowing(target, "Read", "Edit"):
            return ALLOW
        return self._ask("Read", target, "is outside the project")

    def write(self, tool: str, path: Path) -> Verdict:
        # A diff shows the file, so what may not be read may not be edited.
        if rule := self.denying(path, "Edit", "Read") or naming(self.deny, tool, "Edit"):
            return denied_by(rule)
        if is_keys_file(self.folders, path):
            return _KEYS
        target = real(path)
        rules = self._allowing(target, "Edit")
        if not self.is_lenient:
            if guard := self._guard(path, target):
                if not any(guard in rule.text.casefold() for rule in rules):
                    return self._ask("Edit", target, "is one of Git's or an agent's own files")
            elif self.is_guarded_secret(path) and os.path.exists(path):
                # An edit's outcome tells what it holds.
                return self._ask("Edit", target, "may hold secrets")
            elif not rules and not self._inside(target):
                return self._ask("Edit", target, "is outside the project")
            elif (
                not rules
                and self.mode not in ("accept-edits", "auto")
                and not naming(self.allow, tool, "Edit")
            ):
                ask = self._ask("Edit", target, "would be changed")
                return replace(ask, rules=("Edit",), mode="accept-edits")
        return Verdict("allow", changes=True)

    def _allowing(self, target: Path, *families: str) -> list[PathRule]:
        return [r for r in self.allow if isinstance(r, PathRule) and r.tool in families and r.matches(target)]

    def _inside(self, target: Path) -> bool:
        """CodeWave's own folders hold keys and other projects' sessions, even if opened from above."""
        own = self._own_folder(target)
        holders = [folder for folder in self.open_folders if target.is_relative_to(folder)]
        return any(own is None or folder.is_relative_to(own) for folder in holders)

    def _own_folder(self, target: Path) -> Path | None:
        if target.is_relative_to(real(self.folders.worktrees)):
            return None
        own = (real(self.folders.settings), real(self.folders.state))
        return next((folder for folder in own if target.is_relative_to(folder)), None)

    def _is_task_log(self, target: Path) -> bool:
        above = target.parent
        return (
            target.suffix == ".log"
            and above.name == "tasks"
            and above.parent.parent == real(self.folders.sessions)
        )

    def _guard(self, path: Path, target: Path) -> str | None:
        """The name that a rule has to spell out to allow this write, if it is a protected one."""
        project, protected = self.root, CONFIGURING if self.mode == "auto" else _PROTECTED
        for name in (target, Path(os.path.normpath(path))):
            parts = name.relative_to(project).parts if name.is_relative_to(project) else name.parts
            if guard := next((part.casefold() for part in parts if part.casefold() in protected), None):
                return guard if name == target else target.name.casefold()
        linked = [real(project / name) for name in protected] + linked_settings(self.folders)
        holder = next((folder for folder in linked if target.is_relative_to(folder)), None)
        if holder := holder or (None if self._inside(target) else self._own_folder(target)):
            return holder.name.casefold()
        return None

    def _ask(self, family: str, target: Path, fact: str) -> Verdict:
        project = self.root
        rules = (rule_for_path(family, target, project),)
        return Verdict("ask", f"{shown(project, target)} {fact}.", rules, changes=family == "Edit")


def _spells_out(rule: PathRule, secret: Path) -> bool:
    """A rule that would also match an ordinary file in its place was not written with the secret in mind."""
    stand_ins = (folder / name for folder in secret.parents for name in ("x", ".x", f"x{secret.suffix}"))
    return not any(rule.matches(path) for path in stand_ins if not has_secret_name(path))


def linked_settings(folders: Folders) -> list[Path]:
    """The files that settings really are in, where a link gives them a name that is not protected."""
    names = (PROJECT_FILE, *(f".claude/{name}" for name in FILE_NAMES))
    paths = [folder / name for folder in down_to(folders.project) for name in names]
    paths += [folders.settings / "config.toml", *(claude_home() / name for name in FILE_NAMES)]
    return [target for path in paths if (target := real(path)) != path]


def is_keys_file(folders: Folders, path: Path) -> bool:
    """Only the key in use is blanked in results, and this file holds the others too."""
    keys = keys_file(folders)
    # A search asks this of every file, and resolving links is slow.
    return (path.name == keys.name or os.path.islink(path)) and real(path) == real(keys)


def denied_by(rule: Rule) -> Verdict:
    return Verdict("deny", f"The rule {rule.text} denies this. Do not try it another way.", rule=rule.text)
