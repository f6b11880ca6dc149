"""Which server serves a file: those of the settings, or else the first of ours that is installed."""

import contextlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from codewave.base.values import dataclass
from codewave.config import LanguageSettings

_KNOWN = {
    "py pyi": (
        "basedpyright-langserver --stdio",
        "pyright-langserver --stdio",
        "ty server",
        "pylsp",
        "ruff server",
    ),
    "ts tsx mts cts js jsx mjs cjs": (
        "tsc --lsp --stdio",
        "tsgo --lsp --stdio",
        "typescript-language-server --stdio",
    ),
    "go": ("gopls",),
    "rs": ("rust-analyzer",),
    "c h cc cpp cxx hpp": ("clangd",),
}
_LANGUAGE_IDS = {
    **dict.fromkeys(("py", "pyi"), "python"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    **dict.fromkeys(("js", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("cc", "cpp", "cxx", "hpp"), "cpp"),
    "tsx": "typescriptreact",
    "jsx": "javascriptreact",
    "rs": "rust",
    "h": "c",
    "rb": "ruby",
}
_FIRST_TSC_WITH_SERVER = 7


@dataclass(frozen=True)
class ServerSpec:
    """One that `is_named` in the settings needs no further trust."""

    name: str
    command: tuple[str, ...]
    files: tuple[str, ...]
    is_named: bool

    def serves(self, path: Path) -> bool:
        return any(map(path.match, self.files))


def find_servers(named: Mapping[str, LanguageSettings]) -> list[ServerSpec]:
    """Blocks."""
    specs = [ServerSpec(name, each.command, each.files, True) for name, each in named.items()]
    search_path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    for suffixes, commands in _KNOWN.items():
        for name, *options in map(str.split, commands):
            if (program := shutil.which(name, path=search_path)) and _has_server(name, program):
                files = tuple(f"*.{suffix}" for suffix in suffixes.split())
                specs.append(ServerSpec(name, (program, *options), files, False))
                break
    return specs


def language_of(path: Path) -> str:
    return _LANGUAGE_IDS.get(suffix := path.suffix[1:], suffix)


def _has_server(name: str, program: str) -> bool:
    if name != "tsc":
        return True
    with contextlib.suppress(OSError, ValueError, LookupError):
        package = json.loads((Path(program).resolve().parents[1] / "package.json").read_bytes())
        return int(package["version"].partition(".")[0]) >= _FIRST_TSC_WITH_SERVER
    return False
