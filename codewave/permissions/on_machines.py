"""Judges a command for another machine. Nothing is known to be harmless there, and no sandbox holds it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from codewave.base.patterns import lazy_pattern
from codewave.permissions.actions import RunCommand
from codewave.permissions.commands import judge_command, proposed_rule
from codewave.permissions.paths import PathJudge, denied_by
from codewave.permissions.reach import STREAM
from codewave.permissions.rules import CommandRule, MachineRule, Rule
from codewave.permissions.shell import Redirect, parse
from codewave.permissions.verdict import Verdict

_WORD = lazy_pattern(r"[^\s<>|;&()=`,\0]{1,255}")


def judge_on_machine(action: RunCommand, paths: PathJudge) -> Verdict:
    """Every deny holds, with paths taken as the project's. Only that machine's own rules allow."""
    deny = [*paths.deny, *_of(action.machine, paths.deny)]
    denying = replace(paths, mode="bypass", allow=(), deny=deny, is_lenient=True, guards_secrets=False)
    verdict, allow = judge_command(action, denying), _of(action.machine, paths.allow)
    # A denied file may exist only there, so each word counts as a path.
    for word in set(_WORD.findall(re.sub(r"""['"\\]""", "", action.command))) if paths.hides_files else ():
        if rule := paths.denying(action.folder / os.path.expanduser(word), "Read"):
            return denied_by(rule)
    place = f"It runs on the machine {action.machine}, with no sandbox and no undo."
    if verdict.kind != "allow":
        return replace(
            verdict, why=f"{place} " * (verdict.kind == "ask") + verdict.why, changes=True, rules=()
        )
    if paths.mode == "bypass" or any(not isinstance(rule, CommandRule) for rule in allow):
        return Verdict("allow", changes=True)
    script = parse(action.command)
    proposals: list[tuple[str, ...]] = [()] * bool(script.doubt or not script.steps)
    for step in script.steps:
        if isinstance(step, Redirect):
            proposals += [()] * (not STREAM.fullmatch(step.target.text))
            continue
        words = (*step.assignments, *step.words)
        texts = [word.text for word in words]
        if not any(isinstance(rule, CommandRule) and rule.matches(texts) for rule in allow):
            proposals.append(proposed_rule(words) if step.words else ())
    if not proposals:
        return Verdict("allow", changes=True)
    rules = [f"Bash@{action.machine}{rule.removeprefix('Bash')}" for each in proposals for rule in each]
    return Verdict("ask", place, tuple(dict.fromkeys(rules)) if all(proposals) else (), changes=True)


def _of(machine: str, rules: Sequence[Rule]) -> list[Rule]:
    return [rule.rule for rule in rules if isinstance(rule, MachineRule) and rule.machine == machine]
