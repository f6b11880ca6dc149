"""Slash commands that stand for a prompt: Markdown files, skills and /init."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from codewave.config import Folders
from codewave.files.mentions import set_apart
from codewave.files.secrets import is_secret
from codewave.project.arguments import fill_in
from codewave.project.places import Guarded, places
from codewave.project.skills import all_skills, command_name, read_prompt

_INIT = """\
Draft an AGENTS.md in the project folder. Coding agents read it at the start of every conversation.

First read the README, the build and CI files and a sample of the code, and any CLAUDE.md, .cursorrules or \
.github/copilot-instructions.md. If there is an AGENTS.md already, improve it and keep what is still true.

Write only what a newcomer could not guess: the commands to build, lint, test and run a single test; how the \
code is laid out; its conventions; and its traps. State nothing that you did not see in the files. Leave out \
general advice and secrets, and stay under 60 lines."""


@dataclass(frozen=True)
class PromptCommand:
    """`expand` makes the prompt from what was typed after the name. It may raise a UsageError."""

    description: str
    argument_hint: str
    expand: Callable[[str], str]


def load_prompt_commands(
    folders: Folders, is_guarded: Guarded = is_secret
) -> tuple[dict[str, PromptCommand], list[str]]:
    """By lower-case name, without the slash. What is wrong with a skill is for `load_skills` to report."""
    commands = {"init": PromptCommand("Draft an AGENTS.md for this project", "", partial(fill_in, _INIT))}
    for name, skill in all_skills(folders, is_guarded)[0].items():
        if skill.for_user:
            expand = _confined(skill.expand, skill.folder.parent.parent, folders)
            commands[name] = PromptCommand(skill.description, skill.argument_hint, expand)
    problems: list[str] = []
    for place in places(folders, "commands", ".claude", is_guarded=is_guarded):
        commands.update(place.load(["*.md", "*/*.md"], partial(_load, folders, place.folder), problems))
    return commands, problems


def _load(folders: Folders, folder: Path, path: Path) -> tuple[str, PromptCommand]:
    front, body = read_prompt(path)
    name = command_name(str(path.relative_to(folder).with_suffix("")), path)
    expand = _confined(partial(fill_in, body), folder.parent, folders)
    return name, PromptCommand(front.description, front.argument_hint, expand)


def _confined(expand: Callable[[str], str], source: Path, folders: Folders) -> Callable[[str], str]:
    """A mention is attached without asking, so a clone's mentions must not pass for the person's own."""
    if source == folders.settings:
        return expand
    return lambda arguments: set_apart(expand(arguments), folders.project, arguments)
