"""How each real agent is pointed at the scripted model, and what its model says to use a tool.

Nothing here changes what an agent asks about: each has the permissions that it ships with. `planning`
is what it tells its model in plan mode. The flags are checked both ways, and match the manual's table.
"""

import json

from tests.support.model_server import call

_KEY = "scripted-key-0123456789"


def _save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class OpenCode:
    name, planning = "opencode", "Plan mode ACTIVE"
    asks_to_read, streams_output, stops_commands = True, True, True

    def environment(self, home, address):
        options = {"baseURL": f"{address}/v1", "apiKey": _KEY}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
        settings = {"model": "scripted/scripted", "provider": {"scripted": provider}}
        _save(home / ".config/opencode/opencode.json", json.dumps(settings))
        return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}

    def run(self, command):
        return call("bash", command=command, description="A command")

    def write(self, path, text):
        return call("write", filePath=str(path), content=text)

    def read(self, path):
        return call("read", filePath=str(path))


class Gemini:
    name, planning = "gemini", "Active Approval Mode: Plan"
    asks_to_read, streams_output, stops_commands = False, False, True

    def environment(self, home, address):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
        }
        _save(home / ".gemini/settings.json", json.dumps(settings))
        return {"GEMINI_API_KEY": _KEY, "GOOGLE_GEMINI_BASE_URL": address}

    def run(self, command):
        return call("run_shell_command", command=command, description="A command")

    def write(self, path, text):
        return call("write_file", file_path=str(path), content=text)

    def read(self, path):
        return call("read_file", file_path=str(path))


class Claude:
    name, planning = "claude", "Plan mode is active"
    asks_to_read, streams_output, stops_commands = False, False, True

    def environment(self, home, address):
        return {
            "ANTHROPIC_BASE_URL": address,
            "ANTHROPIC_AUTH_TOKEN": _KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def run(self, command):
        return call("Bash", command=command, description="A command")

    def write(self, path, text):
        return call("Write", file_path=str(path), content=text)

    def read(self, path):
        return call("Read", file_path=str(path))


class Codex:
    name, planning = "codex", "# Plan Mode"
    asks_to_read, streams_output, stops_commands = False, True, False

    def environment(self, home, address):
        provider = f'{{ name = "scripted", base_url = "{address}/v1", wire_api = "responses" }}'
        settings = f'model = "scripted"\nmodel_provider = "scripted"\nmodel_providers.scripted = {provider}\n'
        _save(home / ".codex/config.toml", settings)
        return {}

    def run(self, command):
        """What it does not ask for runs in its own sandbox, which in its asking mode can only read."""
        asks = {"sandbox_permissions": "require_escalated", "justification": "It writes."}
        return call("exec_command", cmd=command, yield_time_ms=30_000, **asks)

    def write(self, path, text):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch"
        return call("exec_command", cmd=f"apply_patch <<'END'\n{patch}\nEND\n")

    def read(self, path):
        return call("exec_command", cmd=f"cat {path}")


PROGRAMS = (OpenCode(), Gemini(), Claude(), Codex())
