"""`codewave tasks`: this folder's background tasks, from any terminal."""

import argparse
import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Sequence

from codewave.base.markdown import one_line
from codewave.base.text import plain
from codewave.cli.terminal import replace_unprintable, run_dialog, table
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.host.alarm import wait_for_holder
from codewave.host.follow import print_lists
from codewave.host.index import TaskIndex
from codewave.host.logs import print_log
from codewave.host.registry import enclosing_project
from codewave.host.source import FolderTasks
from codewave.project.layers import load_settings
from codewave.records import BackgroundTask, format_duration
from codewave.tasks.sampling import Sampler

_HEADINGS = ("ID", "TYPE", "STATUS", "EXIT", "TIME", "PORTS", "DESCRIPTION")
_TITLE_CHARACTERS = 100
_SECONDS_FOR_NEWS = 5


def main(argv: list[str]) -> int:
    arguments = command_parser().parse_args(argv)
    folders = enclosing_project()
    if arguments.verb is None:
        return _show_dialog(folders)
    replace_unprintable()
    if arguments.verb == "list" and arguments.follow:
        _follow(arguments.json)
        return 0
    if arguments.verb == "list":
        _list(folders, arguments.json)
        return 0
    index, source = TaskIndex(folders.sessions), FolderTasks(folders)
    record = index.find(arguments.id)
    if record.remote and arguments.verb != "stop":
        asyncio.run(source.revive([record], _SECONDS_FOR_NEWS))
        record = index.find(record.task.id)
    if arguments.verb == "show":
        report = asyncio.run(source.report(record.task.id))
        print(
            json.dumps(report)
            if arguments.json
            else _detail(index.find(record.task.id).task, report["output"])
        )
        return 0
    if arguments.verb == "logs":
        asyncio.run(print_log(source, record, arguments.follow))
        return 0
    if arguments.verb == "stop":
        asyncio.run(source.stop(record.task.id))
        task = index.find(record.task.id).task
        print(_ending(task, already=task.status == record.task.status))
        return 0
    while True:
        asyncio.run(source.check_holder(record))
        wait_for_holder(record.stem)
        task = (record := index.find(record.task.id)).task
        if not (task.running and task.machine):  # That outlives its relay.
            break
    print(_ending(task))
    return int(task.status != "completed") if task.exit_code is None else task.exit_code


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave tasks",
        description="This folder's background tasks, across all sessions. With no command, opens the dialog.",
        allow_abbrev=False,
    )
    add = parser.add_subparsers(dest="verb", title="commands").add_parser
    listing = add("list", help="print the tasks")
    listing.add_argument("--json", action="store_true", help="as a JSON array")
    listing.add_argument("-f", "--follow", action="store_true", help="with --json: again at each change")
    show = add("show", help="print a task's status and last lines")
    show.add_argument("--json", action="store_true", help="as a JSON object")
    logs = add("logs", help="print a task's output")
    logs.add_argument("-f", "--follow", action="store_true", help="go on until the task ends")
    wait = add("wait", help="wait for a task's end, and exit with its code")
    for command in (show, logs, wait, add("stop", help="stop a task")):
        command.add_argument("id", metavar="ID", help="a task's id, or a unique prefix of it")
    return parser


def _show_dialog(folders: Folders) -> int:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError(
            "The tasks dialog needs a terminal.", "In a script or a pipe, use: codewave tasks list."
        )
    settings, _ = load_settings(folders, {})
    from codewave.tui.tasks.app import TasksApp

    app = TasksApp(FolderTasks(folders), settings.theme, folders.settings, settings.escape_hold_ms)
    run_dialog(app)
    return app.return_code or 0


def _list(folders: Folders, as_json: bool) -> None:
    index = TaskIndex(folders.sessions)
    asyncio.run(FolderTasks(folders).revive(index.records(), _SECONDS_FOR_NEWS))
    tasks = Sampler().sampled(index.records())
    if as_json:
        print(json.dumps([task.model_dump() for task in tasks]))
    elif tasks:
        print(table([_HEADINGS, *map(_row, tasks)]))
    else:
        print(plain(f"There are no background tasks in {folders.project}."))


def _follow(as_json: bool) -> None:
    if not as_json:
        raise UsageError("--follow needs --json.", "To watch the tasks yourself, run codewave tasks.")
    if sys.stdout:
        with contextlib.suppress(BrokenPipeError):
            asyncio.run(print_lists())
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for Python's own last flush


def _detail(task: BackgroundTask, output: str) -> str:
    notes = (task.reason, task.machine_note, f"Log: {task.output_path}")
    parts = (table([_HEADINGS, _row(task)]), "\n".join(filter(None, notes)), output or "No output.")
    return plain("\n\n".join(parts)).rstrip()


def _row(task: BackgroundTask) -> Sequence[str]:
    notes = (
        task.waiting_for and f"needs {task.waiting_for}",
        task.machine_state,
        task.keep and "kept",
        task.service and "service",
    )
    return (
        task.id,
        task.type,
        ", ".join([task.status, *(note for note in notes if note and task.running)]),
        "" if task.exit_code is None else str(task.exit_code),
        format_duration(task.seconds),
        ",".join(map(str, task.ports)),
        one_line(f"@{task.machine} " * bool(task.machine) + task.title, _TITLE_CHARACTERS),
    )


def _ending(task: BackgroundTask, already: bool = False) -> str:
    if task.running:
        return f"Task {task.id} has ended. Its outcome will be stored once the disk has room."
    code = "" if task.exit_code is None else f", exit code {task.exit_code}"
    verb = "had already ended" if already else "ended"
    return plain(f"Task {task.id} {verb}: {task.status}{code}. {task.reason or ''}").rstrip()
