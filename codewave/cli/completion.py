"""`codewave completion`: a script that the shell runs by itself, so Tab starts no Python."""

import argparse
import importlib

import shtab

from codewave.cli.arguments import SUBCOMMANDS, add_app_flags

# The first word may also be the project's folder, but shtab knows it as either a subcommand or a path.
_WITH_FOLDERS = {
    "bash": ("complete -o bashdefault", " -o dirnames"),
    "zsh": ("_describe 'codewave commands' _commands", " || _files -/"),
    "fish": ("complete -c codewave -f", " -n 'not __fish_use_subcommand'"),
}


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave completion", description="Print a shell's completion script.", allow_abbrev=False
    )
    parser.add_argument("shell", choices=list(_WITH_FOLDERS), help="the shell that will load it")
    return parser


def main(argv: list[str]) -> int:
    shell = command_parser().parse_args(argv).shell
    line, addition = _WITH_FOLDERS[shell]
    print(shtab.complete(_whole_parser(), shell).replace(line, line + addition))
    return 0


def _whole_parser() -> argparse.ArgumentParser:
    """A launch never builds this one, which imports every subcommand."""
    whole = argparse.ArgumentParser(prog="codewave")
    add_app_flags(whole)
    _complete_folders(whole)
    commands = whole.add_subparsers()
    for name in SUBCOMMANDS:
        own = importlib.import_module(f"codewave.cli.{name}").command_parser()
        _complete_folders(own)
        commands.add_parser(name, parents=[own], add_help=False, help=own.description)
    return whole


def _complete_folders(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if action.metavar == "DIR":
            vars(action)["complete"] = shtab.DIRECTORY
