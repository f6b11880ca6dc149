"""Lists what is loaded and what is not, and checks the settings, model, shell, sandbox and terminal."""

import argparse
import asyncio
import locale
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress

from codewave.base.locations import down_to
from codewave.base.text import plain
from codewave.cli.arguments import add_setting_flags, given_settings
from codewave.cli.inventory import Finding, Inventory
from codewave.config import Folders, Settings
from codewave.errors import CodeWaveError, UsageError
from codewave.llm.choice import choose_model, secret_variables
from codewave.llm.trial import try_model
from codewave.permissions.policy import Policy
from codewave.project.consent import forget_answers
from codewave.project.layers import PROJECT_FILE, is_trust_given
from codewave.project.settings import agreed_settings
from codewave.tasks.machines.checking import check_machine
from codewave.tasks.machines.machine import Machine
from codewave.tasks.machines.machines import described
from codewave.tasks.shell import Shell

SHELL_SECONDS = 15


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="codewave doctor", description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="the project (default: here)")
    parser.add_argument(
        "--ask-again", action="store_true", help="forget your answers on Claude Code's hooks and allow rules"
    )
    add_setting_flags(parser)
    return parser


def main(argv: list[str]) -> int:
    """Exits with 1 if a check failed. A warning is no failure."""
    arguments = command_parser().parse_args(argv)
    folders, flags = Folders.of(arguments.folder), given_settings(arguments)
    if flags.pop("ask_again", False):
        forget_answers(folders)
    try:
        settings, warnings = agreed_settings(folders, flags)
    except UsageError as error:
        _show("settings", ("FAIL", str(error)))
        _show("model", ("warn", "Not checked until the settings load."))
        _run("shell", _shell(folders, Settings()))
        _run("terminal", _terminal())
        return 1
    checks = {
        "settings": _settings(folders, settings, warnings),
        **Inventory(folders, settings, is_trust_given(folders, flags)).by_topic(),
        "state": _state(folders),
        "model": _model(settings),
        "shell": _shell(folders, settings),
        "sandbox": _sandbox(folders, settings),
        **{f"@{name}": _machine(name, folders, settings) for name in settings.machines},
        "terminal": _terminal(),
    }
    passed = [_run(topic, check) for topic, check in checks.items()]
    return 0 if all(passed) else 1


def _run(topic: str, findings: Iterator[Finding]) -> bool:
    try:
        for finding in findings:
            _show(topic, finding)
    except CodeWaveError as error:
        _show(topic, ("FAIL", str(error)))
        return False
    return True


def _show(topic: str, finding: Finding) -> None:
    line, encoding = (
        f"{finding[0]:<5} {topic:<12} {' '.join(plain(finding[1]).split())}",
        locale.getencoding(),
    )
    print(line.encode(encoding, "replace").decode(encoding), flush=True)


def _settings(folders: Folders, settings: Settings, warnings: list[str]) -> Iterator[Finding]:
    from codewave.tui.themes import load_themes

    in_project = (folder / PROJECT_FILE for folder in down_to(folders.project))
    files = dict.fromkeys((folders.settings / "config.toml", *in_project))
    found = " and ".join(str(path) for path in files if path.exists())
    yield "ok", f"Read {found}." if found else f"The defaults hold; there is no {next(iter(files))}."
    themes, theme_problems = load_themes(folders.settings)
    if settings.theme not in (names := [theme.name for theme in themes]):
        theme_problems.append(f"There is no theme {settings.theme}. Choose one of: {', '.join(names)}.")
    yield from (
        ("warn", problem) for problem in (*warnings, *Policy(folders, settings).warnings, *theme_problems)
    )


def _state(folders: Folders) -> Iterator[Finding]:
    try:
        folders.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folders.state, buffering=0) as file:
            file.write(b".")
    except OSError as error:
        cause = f"Cannot write in {folders.state}: {error.strerror}."
        raise UsageError(cause, "Make it writable, or set CODEWAVE_HOME to another folder.") from None
    yield "ok", f"Sessions and logs go to {folders.state}."


def _model(settings: Settings) -> Iterator[Finding]:
    if not settings.model:
        raise UsageError("No model is set.", "Run codewave for the set-up, or set CODEWAVE_MODEL.")
    provider, _, name = settings.model.partition(":")
    if provider != "acp":
        choice = choose_model(settings.model, settings)
        asyncio.run(try_model(choice))
        yield "ok", f"{choice.label} answered at {choice.host}."
    elif not (agent := settings.agents.get(name)):
        raise UsageError(f"There is no outside agent {name}.", f"Set command under [agents.{name}].")
    elif program := shutil.which(agent.command[0], path=agent.env.get("PATH")):
        yield "ok", f"{settings.model} is installed at {program}; it was not started."
    else:
        raise UsageError(
            f"There is no program {agent.command[0]}.", f"Install it, or correct [agents.{name}]."
        )


def _shell(folders: Folders, settings: Settings) -> Iterator[Finding]:
    hidden = {"CODEWAVE_API_KEY"}
    with suppress(CodeWaveError):
        hidden.update(secret_variables(choose_model(settings.model or "", settings)))
    shell = Shell(folders.project, lambda: {k: v for k, v in os.environ.items() if k not in hidden})
    code, said = _bash(shell, 'echo "$BASH_VERSION"')
    if code or not said:
        raise UsageError(f"{shell.program} does not work as bash ({said}).", "Put a working bash on PATH.")
    yield "ok", f"{shell.program} is bash {said}."
    if settings.shell.init:
        code, said = _bash(shell, settings.shell.init.replace("\0", ""))
        if code:
            raise UsageError(f"[shell] init ended with status {code} ({said}).", "Correct it in config.toml.")
        yield "ok", "[shell] init runs."


def _bash(shell: Shell, script: str) -> tuple[int, str]:
    """The exit status and the last line of output."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [shell.program, "-c", script],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=shell.folder,
                env=shell.task_environment(interactive=False),
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"Cannot run {shell.program}: {error.strerror}.", "Install bash.") from None
        try:
            process.wait(SHELL_SECONDS)
        except subprocess.TimeoutExpired:
            cause = f"The shell was not ready after {SHELL_SECONDS} seconds."
            raise UsageError(cause, "Take what waits out of [shell] init and $BASH_ENV.") from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - 300))
        return process.returncode, output.read().decode(errors="replace").strip().rpartition("\n")[2]


def _sandbox(folders: Folders, settings: Settings) -> Iterator[Finding]:
    if not (refusal := Policy(folders, settings).sandbox.refusal()):
        yield "ok", "It blocks a write, a read and a connection, so auto mode can be used."
    elif settings.permission_mode == "auto":
        raise UsageError("Auto mode is set, and cannot be used.", refusal)
    else:
        yield "warn", f"Auto mode cannot be used. {refusal}"


def _machine(name: str, folders: Folders, settings: Settings) -> Iterator[Finding]:
    machine = Machine.of(described(name, settings.machines[name], folders.project))
    yield "ok", asyncio.run(check_machine(machine, dict(os.environ)))


def _terminal() -> Iterator[Finding]:
    if not (os.isatty(0) and os.isatty(1)):
        yield "warn", "This is not a terminal. Run codewave doctor in one, without a pipe, to check it."
        return
    if (kind := os.environ.get("TERM", "")) in ("", "dumb"):
        raise UsageError(f"TERM is {kind or 'not set'}.", "Set it to xterm-256color, or use codewave -p.")
    columns, rows = os.get_terminal_size(1)
    yield "ok", f"{kind}, {columns} by {rows}."
    if columns < 80 or rows < 24:
        yield "warn", "The window is smaller than 80 by 24. Enlarge it."
    if locale.getencoding().lower().replace("-", "") != "utf8":
        yield "warn", f"The locale's encoding is {locale.getencoding()}. Set LANG to a UTF-8 locale."
    if "TMUX" in os.environ:
        yield "warn", "tmux takes Ctrl-B for itself. Press it twice, or use /background."
