"""Decides whether a command runs in the sandbox, and judges it for where it runs."""

from collections.abc import Sequence
from dataclasses import replace

from codewave.permissions.actions import RunCommand
from codewave.permissions.commands import judge_command
from codewave.permissions.paths import PathJudge
from codewave.permissions.rules import CommandRule, Rule
from codewave.permissions.shell import Run, parse
from codewave.permissions.verdict import Verdict, strictest

# In the sandbox, git may take a hidden file for a changed one, a variable does not reach the next
# command, and a test sees another /tmp.
_MISLED = ("git", "export", "test", "[", "[[")


def judge_in_auto(action: RunCommand, paths: PathJudge) -> Verdict:
    verdict = judge_command(action, replace(paths, is_confined=True, is_lenient=True))
    if action.unsandboxed:
        # The agent may have written what it runs, so no rule can speak for it.
        leaves = Verdict("ask", "It runs outside the sandbox, with all your rights.", changes=verdict.changes)
        return strictest([leaves, verdict])
    if action.network:
        verdict = strictest([verdict, _judge_network(action, paths)])
    return replace(verdict, is_confined=True)


def only_reads_inside(action: RunCommand, paths: PathJudge, unconfined: Verdict) -> bool:
    """Whether a command had better run in a sandbox where nothing is writable, and then needs no question."""
    if unconfined.changes or action.unsandboxed or action.network or action.tool != "Bash":
        return False
    runs = [step for step in parse(action.command).steps if isinstance(step, Run)]
    if unconfined.kind == "allow" and any(not r.words or r.words[0].text in _MISLED for r in runs):
        return False
    # What only a rule lets it read may be hidden there.
    return judge_command(action, replace(paths, allow=(), is_confined=True)).kind == "allow"


def with_network_denies(action: RunCommand, paths: PathJudge) -> PathJudge:
    return replace(paths, deny=[*paths.deny, *_for_network(paths.deny)]) if action.network else paths


def _for_network(rules: Sequence[Rule]) -> list[Rule]:
    """The `Network` rules, in a form that judges commands."""
    return [replace(rule, tool="Bash") for rule in rules if rule.tool == "Network"]


def _judge_network(action: RunCommand, paths: PathJudge) -> Verdict:
    """Each part of the line needs a `Network` rule where, outside auto, it would need a `Bash` rule."""
    rules = _for_network(paths.allow)
    if any(not isinstance(rule, CommandRule) for rule in rules):
        return Verdict("allow")
    strict = replace(paths, allow=(), deny=(), is_confined=True)
    verdict = judge_command(action, replace(strict, allow=rules))
    if verdict.kind == "allow" and judge_command(action, strict).kind != "allow":
        return verdict
    learnable = all(rule.startswith("Bash(") for rule in verdict.rules)
    proposed = tuple(f"Network{rule.removeprefix('Bash')}" for rule in verdict.rules if learnable)
    return Verdict("ask", "It uses the network, and could send out whatever it can read.", proposed)
