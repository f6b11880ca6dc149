"""Judges calls that reach beyond this machine's files and shell: the web, and other programs' tools."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from codewave.permissions.actions import FetchUrl, UseOutsideTool
from codewave.permissions.paths import PathJudge, denied_by
from codewave.permissions.rules import HostRule, Rule, naming
from codewave.permissions.verdict import ALLOW, Verdict


def judge_fetch(action: FetchUrl, judge: PathJudge) -> Verdict:
    host = (urlsplit(action.url).hostname or "").rstrip(".")

    def matching(rules: Sequence[Rule]) -> Rule | None:
        for_host = (rule for rule in rules if isinstance(rule, HostRule) and rule.matches(host))
        return naming(rules, action.tool) or next(for_host, None)

    if rule := matching(judge.deny):
        return denied_by(rule)
    if judge.is_lenient or matching(judge.allow):
        return ALLOW
    return Verdict("ask", f"It sends a request to {host}.", (f"WebFetch({host})",))


def judge_outside_tool(action: UseOutsideTool, judge: PathJudge) -> Verdict:
    """A rule names the tool, as `mcp__SERVER__TOOL`, or all of a server's, as `mcp__SERVER`."""
    server = "__".join(action.tool.split("__")[:2])
    if rule := naming(judge.deny, action.tool, server):
        return denied_by(rule)
    if judge.is_lenient or naming(judge.allow, action.tool, server):
        return Verdict("allow", changes=True)
    rules = (action.tool,) if re.fullmatch(r"(mcp|acp)__[\w-]+", action.tool) else ()
    return Verdict("ask", "It is another program's tool, whose effects are unknown.", rules, changes=True)
