"""Skills: folders with a SKILL.md, whose text is loaded only when it is wanted."""

import os
from functools import partial
from pathlib import Path

from pydantic import Field

from codewave.base.locations import claude_home, codex_home
from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.config import Folders, Strict
from codewave.errors import UsageError
from codewave.files.disk import real
from codewave.files.secrets import is_secret
from codewave.files.text import printable
from codewave.project.arguments import fill_in
from codewave.project.front_matter import known_fields, read_front_matter
from codewave.project.places import Guarded, Place, places, replaced

MAX_DESCRIPTION = 1024

_CONTROL = lazy_pattern(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class PromptFields(Strict):
    """The front matter of a skill or a Markdown command."""

    name: str | None = None
    description: str = ""
    argument_hint: str = Field("", alias="argument-hint")
    user_invocable: bool = Field(True, alias="user-invocable")
    disable_model_invocation: bool = Field(False, alias="disable-model-invocation")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    argument_hint: str
    folder: Path
    body: str
    for_user: bool
    for_model: bool
    link_target: Path | None = None
    is_personal: bool = False

    @property
    def source(self) -> Path:
        return self.folder / "SKILL.md"

    def expand(self, arguments: str) -> str:
        place = f"Skill {self.name}. The files that it names are in {printable(str(self.folder))}"
        # Skills are full of scripts, whose `$1` is their own.
        return f"{place}\n\n{fill_in(self.body, arguments, numbered=False)}"


def load_skills(folders: Folders, is_guarded: Guarded = is_secret) -> tuple[dict[str, Skill], list[str]]:
    """Those that the model may use, by name, and what was wrong with any skill's file."""
    skills, problems = all_skills(folders, is_guarded)
    return {name: skill for name, skill in skills.items() if skill.for_model}, problems


def all_skills(
    folders: Folders, is_guarded: Guarded = is_secret, notes: list[str] | None = None
) -> tuple[dict[str, Skill], list[str]]:
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for place in _places(folders, is_guarded):
        for skill in place.load(["*/SKILL.md"], partial(_load, place), problems):
            if notes is not None and skill.name in skills:
                notes += replaced(skills[skill.name].source, skill.source)
            skills[skill.name] = skill
    return skills, problems


def skill_shelves(folders: Folders) -> list[Path]:
    """The folders of skills that are outside the project. A clone's link opens none."""
    outside = (place for place in _places(folders) if not place.folder.is_relative_to(folders.project))
    kept = (place.folder for place in outside if not place.boundary or real(place.folder) == place.folder)
    return [real(folder) for folder in kept if os.path.isdir(folder)]


def linked_skills(folders: Folders) -> list[Path]:
    """Where the person's own skills really are, whether a skill's folder is a link or each of its files."""
    own = (place for place in _places(folders) if not place.boundary)
    files = [path for place in own for path in place.load(["*/SKILL.md"], Path, [])]
    beside = (real(path).parent for path in files if real(path).parent.name == path.parent.name)
    return [*(real(path.parent) for path in files), *beside]


def read_prompt(path: Path) -> tuple[PromptFields, str]:
    """The fields, each on one line and with the body's first line for a missing description; and the body."""
    fields, body = read_front_matter(path)
    front = known_fields(PromptFields, fields, path)
    if not body:
        raise UsageError(f"{path} has no text.", "Write the prompt in it, below any front matter.")
    description = front.description or body.partition("\n")[0].lstrip("# ")
    tidied = {"description": _one_line(description), "argument_hint": _one_line(front.argument_hint)}
    return front.model_copy(update=tidied), body


def command_name(text: str, path: Path) -> str:
    """What can be typed after a slash."""
    name = "-".join("".join(c if c.isalnum() or c == "_" else " " for c in text.lower()).split())
    if not (name[:1].isascii() and name[:1].isalpha()) or len(name) > 64:
        raise UsageError(f"{path}: a name starts with a to z and has at most 64 characters.", "Rename it.")
    return name


def _one_line(text: str) -> str:
    return " ".join(_CONTROL.sub(" ", text[:MAX_DESCRIPTION]).split())


def _places(folders: Folders, is_guarded: Guarded = is_secret) -> list[Place]:
    personal = (codex_home(), Path(os.path.expanduser("~/.agents")), claude_home())
    return places(folders, "skills", ".claude", ".agents", personal=personal, is_guarded=is_guarded)


def _load(place: Place, path: Path) -> Skill:
    front, body = read_prompt(path)
    return Skill(
        command_name(front.name or path.parent.name, path),
        front.description,
        front.argument_hint,
        path.parent,
        body,
        for_user=front.user_invocable,
        for_model=not front.disable_model_invocation,
        link_target=real(path) if real(path) != path else None,
        is_personal=place.boundary is None,
    )
