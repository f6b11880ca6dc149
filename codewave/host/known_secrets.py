"""What a process without a conversation must redact, as when it starts the relay of a task."""

import contextlib
import os

from codewave.base.credentials import SHORTEST_SECRET, credentials_in
from codewave.config import Folders
from codewave.errors import CodeWaveError
from codewave.llm.choice import PROVIDERS
from codewave.project.saving import keys_file, read_record
from codewave.project.settings import agreed_settings, all_mcp_servers


def known_secrets(folders: Folders) -> set[str]:
    """Blocks. The task's model is not known, so the keys of all count."""
    variables = ("CODEWAVE_API_KEY", *(name for each in PROVIDERS.values() for name in each.key_variables))
    found = {os.environ.get(name, "").strip() for name in variables}
    with contextlib.suppress(CodeWaveError):
        for entry in read_record(keys_file(folders)).values():
            match entry:
                case str(key):
                    found.add(key)
                case {"value": str(login)}:
                    found |= credentials_in({}, [login])
    with contextlib.suppress(CodeWaveError):
        settings = agreed_settings(folders, {})[0]
        found.add(settings.api_key.get_secret_value().strip() if settings.api_key else "")
        found.update(*(server.secrets for server in all_mcp_servers(folders, settings)[0].values()))
        found.update(*(agent.secrets for agent in settings.agents.values()))
    return {secret for secret in found if len(secret) >= SHORTEST_SECRET}
