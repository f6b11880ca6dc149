"""The settings with all that the person has trusted or agreed to. Every call blocks."""

from collections.abc import Mapping, Sequence
from typing import Any

from codewave.base.locations import down_to
from codewave.config import Folders, McpServerSettings, Settings
from codewave.project.claude_settings import Offer
from codewave.project.consent import Consent, consents
from codewave.project.layers import is_trust_given, load_settings
from codewave.project.mcp_file import load_mcp_file
from codewave.project.trust import trusted_folders


def agreed_settings(folders: Folders, flags: Mapping[str, Any]) -> tuple[Settings, list[str]]:
    """The settings, and warnings about what was left out of them."""
    trusted = trusted_folders(folders)
    settings, warnings = load_settings(folders, flags, folders.project in trusted, trusted)
    answers = consents(folders, is_trust_given(folders, flags))
    warnings += [_unanswered(consent) for consent in answers if consent.unanswered]
    if not (agreed := in_use(answers)):
        return settings, warnings
    hooks = (*settings.hooks, *(offer.hook for offer in agreed if offer.hook))
    # As in Claude Code, a hook that several files name runs once.
    once = {(hook.event, hook.matcher, hook.command, hook.folder): hook for hook in hooks}
    allow = (*settings.allow, *dict.fromkeys(offer.rule for offer in agreed if offer.rule))
    return settings.model_copy(update={"hooks": tuple(once.values()), "allow": allow}), warnings


def in_use(answers: Sequence[Consent]) -> list[Offer]:
    agreed = [offer for consent in answers for offer in consent.agreed]
    are_hooks_off = any(not (offer.hook or offer.rule) for offer in agreed)
    return [offer for offer in agreed if not (are_hooks_off and offer.hook)]


def all_mcp_servers(folders: Folders, settings: Settings) -> tuple[dict[str, McpServerSettings], list[str]]:
    """Those of each `.mcp.json` from the repository's root down, and then those of the settings."""
    servers: dict[str, McpServerSettings] = {}
    problems = []
    for folder in down_to(folders.project):
        is_above = folder != folders.project
        found, faults = load_mcp_file(
            folder, folder in settings.trusted_above if is_above else settings.trust
        )
        start = {"folder": folder} if is_above else {}
        servers |= {name: server.model_copy(update=start) for name, server in found.items()}
        problems += faults
    return servers | settings.mcp, problems


def _unanswered(consent: Consent) -> str:
    rules = sum(bool(offer.rule) for offer in consent.unanswered)
    hooks = sum(bool(offer.hook) for offer in consent.unanswered)
    counts = [f"{n} {kind}{'s' * (n > 1)}" for n, kind in ((hooks, "hook"), (rules, "allow rule")) if n]
    return (
        f"Ignored {' and '.join(counts) or 'disableAllHooks'} of Claude Code's in {consent.folder.path}, "
        "which you have not agreed to. Run codewave in a terminal to be asked"
        f"{', or start with --trust' if consent.folder.holder else ''}."
    )
