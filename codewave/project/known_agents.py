"""The outside agents that the set-up looks for, and what they need to be started with."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import field

from codewave.base.values import dataclass

# OpenCode has no mode that asks, and runs any command even in its plan mode. It passes on no question of a
# subagent, which would then wait for ever, so it gets none.
_OPENCODE_ASKS = {"bash": "ask", "edit": "ask", "read": "ask", "webfetch": "ask", "task": "deny"}


@dataclass(frozen=True)
class KnownAgent:
    """`name` is its own program. `command` starts that or its adapter, from the npm `package`."""

    name: str
    title: str
    command: tuple[str, ...]
    package: str
    environment: Mapping[str, str] = field(default_factory=dict)

    def is_started_by(self, command: Sequence[str]) -> bool:
        """By any path, or through a runner such as npx."""
        names = {os.path.basename(word).partition("@")[0] for word in command}
        return not names.isdisjoint((self.command[0], os.path.basename(self.package)))


KNOWN_AGENTS = (
    KnownAgent("claude", "Claude Code", ("claude-agent-acp",), "@agentclientprotocol/claude-agent-acp"),
    KnownAgent("codex", "Codex", ("codex-acp",), "@agentclientprotocol/codex-acp"),
    KnownAgent("gemini", "Gemini CLI", ("gemini", "--acp"), "@google/gemini-cli"),
    KnownAgent(
        "opencode",
        "OpenCode",
        ("opencode", "acp"),
        "opencode-ai",
        {"OPENCODE_PERMISSION": json.dumps(_OPENCODE_ASKS)},
    ),
)


def known_agent(command: Sequence[str]) -> KnownAgent | None:
    return next((agent for agent in KNOWN_AGENTS if agent.is_started_by(command)), None)
