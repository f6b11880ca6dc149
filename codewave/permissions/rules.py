"""Rules as people write them: `Bash(git *)`, `Edit(src/**)`, `Read(.env)`, or a tool's bare name."""

import difflib
import fnmatch
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.files import globs
from codewave.files.disk import real

_FAMILIES = {"Bash": "Bash", "Read": "Read", "Glob": "Read", "Grep": "Read", "Edit": "Edit", "Write": "Edit"}
_TOOLS = (
    *_FAMILIES,
    "Agent",
    "Workflow",
    "TaskOutput",
    "TaskStop",
    "TaskInput",
    "TaskList",
    "AskUserQuestion",
    "TodoWrite",
    "Skill",
    "WebFetch",
    "Network",
    "FindSymbol",
)
_RULE = lazy_pattern(r"\s*([\w*-]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
# `mcp__SERVER__*` is how people bring `mcp__SERVER` from other agents.
_ALL_OF_A_SERVER = lazy_pattern(r"^(\s*(?:mcp|acp)__[\w-]+)__\*\s*$")
_COMMAND_TOKEN = lazy_pattern(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\s+|.""", re.DOTALL)
# No argument can hold this, so words joined by it cannot be mistaken for other words.
_GAP = "\0"


@dataclass(frozen=True)
class Rule:
    """A rule for whole tools. Its subclasses narrow it to some commands or paths."""

    text: str
    tool: str


@dataclass(frozen=True)
class CommandRule(Rule):
    """`tool` is `Bash` or `Network`. `fixed` is the words that come before the first wildcard."""

    pattern: str
    fixed: tuple[str, ...]

    def may_start_with(self, program: str) -> bool:
        return fnmatch.fnmatchcase(program, os.path.basename(self.pattern.partition(_GAP)[0]))

    def matches(self, words: Sequence[str]) -> bool:
        line = _GAP.join(words)
        return fnmatch.fnmatchcase(line, self.pattern) or (
            self.pattern.endswith(f"{_GAP}*") and fnmatch.fnmatchcase(line, self.pattern[:-2])
        )


@dataclass(frozen=True)
class PathRule(Rule):
    """`tool` is `Read` or `Edit`. A rule that matches a folder holds for all that is in it."""

    expression: re.Pattern[str]

    def matches(self, path: Path) -> bool:
        return bool(self.expression.match(str(path)))


@dataclass(frozen=True)
class HostRule(Rule):
    """`*.example.com` stands for the hosts below example.com."""

    host: str

    def matches(self, host: str) -> bool:
        return host.endswith(self.host[1:]) if self.host.startswith("*.") else host == self.host


@dataclass(frozen=True)
class MachineRule(Rule):
    """`Bash@gpu(make *)` is the `rule` for commands, on that machine alone."""

    machine: str
    rule: Rule


def parse_rule(text: str, project: Path, denying: bool) -> Rule:
    """Raises a ValueError that says what is wrong."""
    if found := re.fullmatch(r"(Bash@([\w.-]+))\s*(\(.*\))?", text.strip(), re.DOTALL):
        here = replace(parse_rule(f"Bash{found[3] or ''}", project, denying), text=found[0])
        return MachineRule(found[0], found[1], found[2], here)
    if not (parsed := _RULE.fullmatch(_ALL_OF_A_SERVER.sub(r"\1", text))):
        raise ValueError("write it as Tool or Tool(pattern)")
    tool, pattern, text = parsed[1], parsed[2], text.strip()
    if "*" in tool:
        if pattern is not None or not denying:
            raise ValueError(
                "only a deny or an ask may have a star in a tool's name, and no pattern after it"
            )
    elif tool not in _TOOLS and not tool.startswith(("mcp__", "acp__")):
        nearest = difflib.get_close_matches(tool.capitalize(), _TOOLS, 1, 0)[0]
        raise ValueError(f"there is no tool {tool}; the nearest is {nearest}")
    if pattern is None or (tool in ("Bash", "Network", "WebFetch") and pattern.strip() in ("*", "domain:*")):
        return Rule(text, tool)
    if not pattern.strip():
        raise ValueError("its brackets are empty")
    if tool == "WebFetch":
        host = pattern.strip().lower().removeprefix("domain:").rstrip(".")
        if not re.fullmatch(r"(\*\.)?[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", host):
            raise ValueError("name a host alone, such as example.com or *.example.com")
        return HostRule(text, tool, host)
    if tool in ("Bash", "Network"):
        return _command_rule(text, tool, pattern.strip())
    if tool not in _FAMILIES:
        raise ValueError(f"{tool} takes no pattern")
    if pattern.strip().startswith("!"):
        raise ValueError("a rule cannot make an exception to another")
    return PathRule(text, _FAMILIES[tool], _path_expression(pattern.strip(), project, denying))


def naming(rules: Sequence[Rule], tool: str, family: str = "") -> Rule | None:
    """The rule with this bare name. `Bash`, `Read` and `Edit` stand for all tools that do the same."""
    bare = (rule for rule in rules if type(rule) is Rule)
    return next((rule for rule in bare if rule.tool == family or fnmatch.fnmatchcase(tool, rule.tool)), None)


def rule_for_command(words: Sequence[str]) -> str:
    """The rule that allows exactly this command."""
    return f"Bash({shlex.join(words)})"


def rule_for_path(family: str, path: Path, project: Path) -> str:
    name = f"./{path.relative_to(project)}" if path.is_relative_to(project) else str(path)
    return f"{family}({globs.escape(name)})"


def _command_rule(text: str, tool: str, pattern: str) -> CommandRule:
    if pattern.endswith(":*"):  # The older spelling of `git *` that people bring from other agents.
        pattern = f"{pattern[:-2]} *"
    glob, literal, wild = "", "", False
    for token in _COMMAND_TOKEN.findall(pattern):
        if token in ("'", '"', "\\"):
            raise ValueError("a quote is not closed")
        if token in (";", "&", "|", "<", ">"):
            raise ValueError("a rule names one command, without operators or redirections")
        piece = _GAP if token.isspace() else token if len(token) == 1 else "".join(shlex.split(token))
        wild |= token == "*"
        glob += "*" if token == "*" else re.sub(r"[*?\[]", r"[\g<0>]", piece)
        literal += "" if wild else piece
    return CommandRule(text, tool, glob, tuple(literal.removesuffix(_GAP).split(_GAP)))


def _path_expression(pattern: str, project: Path, denying: bool) -> re.Pattern[str]:
    if "/" not in pattern.rstrip("/") and pattern.rstrip("/") not in ("", "~", ".", ".."):
        bases = {Path("/") if denying else project}
        rest = f"**/{pattern.rstrip('/')}"
    else:
        fixed, rest = globs.split_fixed(f"{pattern.removesuffix('/**').rstrip('/')}/")
        base = project / os.path.expanduser(re.sub("^/+", "/", fixed))
        bases = {Path(os.path.normpath(base))}
        # A link in the project must not stretch an allow rule to wherever it points.
        if denying or not base.is_relative_to(project):
            bases.add(real(base))
        if denying and pattern.startswith("/") and not pattern.startswith("//"):
            bases.add(project / fixed.lstrip("/"))  # As in ignore files, it may mean the project's root.
    start = "|".join(re.escape(str(base).rstrip("/")) for base in bases)
    tail = f"/{globs.translate(rest.rstrip('/'))}" if rest else ""
    ignore_case = denying and sys.platform == "darwin"
    return re.compile(rf"(?:{start}){tail}(?:/|\Z)", re.IGNORECASE if ignore_case else 0)
