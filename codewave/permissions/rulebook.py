"""The rules that hold in one conversation, and where each comes from."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import get_args

from codewave.base.anchoring import anchored_rule
from codewave.base.locations import down_to
from codewave.base.values import dataclass
from codewave.config import Folders, RuleKind, Settings
from codewave.errors import FileError, UsageError
from codewave.files.disk import shown
from codewave.permissions.rules import Rule, parse_rule
from codewave.project.claude_settings import claude_folders
from codewave.project.layers import PROJECT_FILE, read_settings_file
from codewave.project.restrictions import load_restrictions
from codewave.project.saving import read_record, update_record

SAVED, SESSION, _SETTINGS = "saved for this project", "this session", "the settings"


@dataclass(frozen=True)
class Entry:
    kind: RuleKind
    rule: Rule
    source: str

    @property
    def is_removable(self) -> bool:
        return self.source in (SAVED, SESSION)


class Rulebook:
    """`warnings` and the quieter `notes` name the rules that were left out.

    `entries` is replaced whole, since threads read it.
    """

    def __init__(self, folders: Folders, settings: Settings) -> None:
        self._folders = folders
        self.warnings: list[str] = []
        self.notes: list[str] = []
        self.entries: tuple[Entry, ...] = ()
        for kind in get_args(RuleKind):
            self._load(kind, getattr(settings, kind), _SETTINGS)
        for found in load_restrictions(folders):
            self._load(found.kind, [found.rule], str(found.source), found.base)
        for kind in get_args(RuleKind):
            try:
                self._load(kind, read_record(self._file(kind)), SAVED)
            except FileError as error:
                self.warnings.append(str(error))

    def rules(self, kind: RuleKind) -> list[Rule]:
        return [entry.rule for entry in self.entries if entry.kind == kind]

    def add(self, kind: RuleKind, texts: Sequence[str], source: str) -> list[str]:
        """Gives the rules as they are to be saved. One that is malformed refuses all."""
        added = [Entry(kind, rule, source) for rule in checked(texts, kind, self._folders.project)]
        self.entries = tuple(dict.fromkeys((*self.entries, *added)))
        return [entry.rule.text for entry in added]

    def remove(self, entries: Sequence[Entry]) -> None:
        self.entries = tuple(entry for entry in self.entries if entry not in entries)

    def store(self, kind: RuleKind, texts: Iterable[str], *, keep: bool = True) -> None:
        """Blocks. Saves the rules for the project, or takes them out of what is saved."""
        update_record(self._file(kind), dict.fromkeys(texts, kind if keep else None))

    def listed(self) -> list[Entry]:
        """Blocks. The settings were merged, so their files are read again to tell which has a rule."""
        holders = self._holders()

        def sourced(entry: Entry) -> Entry:
            if entry.source != _SETTINGS:
                return entry
            source = holders.get((entry.kind, entry.rule.text), f"--{entry.kind}")
            return Entry(entry.kind, entry.rule, source)

        # A rule of Claude Code's stands once for each folder that it starts at.
        once = {(entry.kind, entry.rule.text, entry.source): entry for entry in map(sourced, self.entries)}
        return sorted(once.values(), key=lambda entry: get_args(RuleKind).index(entry.kind))

    def _holders(self) -> dict[tuple[str, str], str]:
        """The first file that has each rule, by its kind and text."""
        project = self._folders.project
        found: dict[tuple[str, str], Path] = {}
        files = {folder / PROJECT_FILE: folder for folder in down_to(project)[::-1]}
        for path, folder in {self._folders.settings / "config.toml": project, **files}.items():
            layer = _layer(path)
            for kind in get_args(RuleKind):
                for text in layer.get(kind, ()):
                    found.setdefault((kind, anchored_rule(text, folder, project).strip()), path)
        for text, path in self._borrowed.items():
            found.setdefault(("allow", text), path)
        return {rule: shown(project, path) for rule, path in found.items()}

    @cached_property
    def _borrowed(self) -> dict[str, Path]:
        offers = (offer for folder in claude_folders(self._folders) for offer in folder.offers)
        return {offer.rule: offer.source for offer in offers if offer.rule}

    def _file(self, kind: RuleKind) -> Path:
        """A file for each kind, because the first format takes every entry for an allow."""
        return approvals_file(self._folders, "" if kind == "allow" else f".{kind}")

    def _load(self, kind: RuleKind, texts: Iterable[str], source: str, base: Path | None = None) -> None:
        loaded = []
        for text in texts:
            try:
                rule = parse_rule(text, base or self._folders.project, denying=kind != "allow")
            except ValueError as error:
                # Claude Code saves whole command lines as rules. To leave one out only means a question.
                if kind == "allow" and text in self._borrowed:
                    self.notes.append(f"The allow rule {text} in {self._borrowed[text]}: {error}.")
                    continue
                where = f" in {source}" if base else ""
                warning = f"Ignored the {kind} rule {text!r}{where}: {error}. The other rules hold."
                self.warnings += [warning] * (warning not in self.warnings)
            else:
                loaded.append(Entry(kind, rule, source))
        self.entries += tuple(loaded)


def approvals_file(folders: Folders, ending: str) -> Path:
    """Outside the project, so that a clone cannot bring any."""
    return folders.state / "approvals" / f"{folders.sessions.name}{ending}.json"


def checked(texts: Sequence[str], kind: RuleKind, project: Path = Path("/")) -> list[Rule]:
    """Rules that a person has just typed. Raises a `UsageError`."""
    rules = []
    for text in texts or [""]:
        try:
            rules.append(parse_rule(text, project, denying=kind != "allow"))
        except ValueError as error:
            remedy = "A rule looks like Bash(pytest *) or Edit(src/**)."
            raise UsageError(f"{text[:200]!r} is no rule: {error}.", remedy) from None
    return rules


def _layer(path: Path) -> dict[str, list[str]]:
    try:
        return read_settings_file(path)
    except UsageError:
        return {}
