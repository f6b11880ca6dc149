"""Slash commands that stand for a prompt: Markdown files, skills and /init."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from codewave.base.locations import claude_home
from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.files.mentions import set_apart
from codewave.files.secrets import is_secret
from codewave.project.arguments import fill_in
from codewave.project.places import MARKDOWN_BELOW, Guarded, Place, places, replaced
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
    source: Path | None = None


def load_prompt_commands(
    folders: Folders, is_guarded: Guarded = is_secret, notes: list[str] | None = None
) -> tuple[dict[str, PromptCommand], list[str]]:
    """By lower-case name, without the slash. What is wrong with a skill is for `load_skills` to report."""
    commands = {"init": PromptCommand("Draft an AGENTS.md for this project", "", partial(fill_in, _INIT))}
    for name, skill in all_skills(folders, is_guarded)[0].items():
        if skill.for_user:
            expand = skill.expand if skill.is_personal else _confined(skill.expand, folders)
            commands[name] = PromptCommand(skill.description, skill.argument_hint, expand, skill.source)
    problems: list[str] = []
    for place in places(folders, "commands", ".claude", personal=[claude_home()], is_guarded=is_guarded):
        for name, command in place.load(MARKDOWN_BELOW, partial(_load, folders, place), problems):
            if notes is not None and name in commands:
                notes += replaced(commands[name].source, command.source)
            commands[name] = command
    return commands, problems


def _load(folders: Folders, place: Place, path: Path) -> tuple[str, PromptCommand]:
    front, body = read_prompt(path)
    name = command_name(str(path.relative_to(place.folder).with_suffix("")), path)
    expand = _confined(partial(fill_in, body), folders) if place.boundary else partial(fill_in, body)
    return name, PromptCommand(front.description, front.argument_hint, expand, path)


def _confined(expand: Callable[[str], str], folders: Folders) -> Callable[[str], str]:
    """A mention is attached without asking, so a clone's mentions must not pass for the person's own."""
    return lambda arguments: set_apart(expand(arguments), folders.project, arguments)
