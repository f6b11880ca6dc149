"""The rule that a question proposes for a command. Only what is listed here gets a wildcard."""

import os
import re
import shlex

from codewave.permissions.wrappers import Words

# These take files and options to check or build with, and no code or command to run.
_TOOLS = (
    r"pytest|py\.test|unittest|tox|nox|mypy|pyright|flake8|pylint|black|isort|ruff (?:check|format)"
    r"|jest|vitest|mocha|eslint|prettier|tsc|rspec|rubocop|phpunit|ctest|shellcheck"
)
_LAUNCHERS = r"(?:(?:uv|poetry|pdm|pipenv|hatch) run |(?:bundle|pnpm) exec |npx )?(?:python[\d.]* -m )?"
_NAME = r"\w[\w:.-]*"
_ROUTINE = (
    rf"{_LAUNCHERS}(?:{_TOOLS})|git (?:add|commit|switch)|make {_NAME}"
    rf"|(?:npm|pnpm|yarn) (?:test|run {_NAME})|cargo (?:test|build|check|clippy|fmt|doc)"
    r"|go (?:test|build|vet|fmt)|(?:mvnw?|gradlew?|dotnet|swift|mix) (?:test|build)"
)
_FETCHING = (
    rf"{_LAUNCHERS}(?:uv )?pip3? install|uv (?:sync|add|lock)|poetry (?:install|add|lock)|bundle install"
    r"|(?:npm|pnpm|yarn) (?:install|ci|add)|cargo (?:fetch|add|update)|go (?:get|mod (?:tidy|download))"
)
_MAX_WORDS = 6


def wildcard_rule(words: Words, *, for_network: bool = False) -> tuple[str, ...]:
    """Variables in front of the command stay in the rule, with their values."""
    start = next((i for i, word in enumerate(words) if "=" not in word.text), len(words))
    for end in range(start + 1, min(len(words), start + _MAX_WORDS) + 1):
        texts = [word.text for word in words[:end]]
        line = " ".join([os.path.basename(texts[start]), *texts[start + 1 :]])
        if not all(word.literal for word in words[:end]) or " " in texts[-1]:
            break
        if re.fullmatch(f"{_ROUTINE}|{_FETCHING}" if for_network else _ROUTINE, line):
            return (f"Bash({shlex.join(texts)} *)",)
    return ()
