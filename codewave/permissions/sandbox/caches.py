"""Points tools at caches of the sandbox's own. What a command put in the person's would later run outside."""

import contextlib
import os

from codewave.base.locations import home

_CACHES = {
    "XDG_CACHE_HOME": "",
    "npm_config_cache": "/npm",
    "YARN_CACHE_FOLDER": "/yarn",
    "BUN_INSTALL_CACHE_DIR": "/bun",
    "PIP_CACHE_DIR": "/pip",
    "UV_CACHE_DIR": "/uv",
    "GOCACHE": "/go-build",
    "CCACHE_DIR": "/ccache",
    "GRADLE_USER_HOME": "/gradle",
}
# Programs that are installed in the person's cache folder, and only read.
_INSTALLED = {
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "CYPRESS_CACHE_FOLDER": "Cypress",
    "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
    "COREPACK_HOME": "node/corepack",
    "HF_HUB_CACHE": "huggingface/hub",
}
_CARGO_SETTINGS = ("config.toml", "config")


def cache_variables(temporary: str, seen_as: str, network: bool) -> dict[str, str]:
    """`temporary` is the sandbox's temporary folder, which a command knows as `seen_as`."""
    cache, own = f"{seen_as}/.cache", f"{temporary}/.cache"
    variables = {name: cache + folder for name, folder in _CACHES.items()}
    theirs = os.environ.get("XDG_CACHE_HOME") or f"{home()}/.cache"
    for name, folder in _INSTALLED.items():
        if name not in os.environ and os.path.isdir(f"{theirs}/{folder}"):
            variables[name] = f"{theirs}/{folder}"
    # These two build from the person's downloads, read-only, until a command has fetched its own.
    if network or os.path.isdir(f"{own}/go-modules/cache"):
        variables["GOMODCACHE"] = f"{cache}/go-modules"
    if network or os.path.isdir(f"{own}/cargo/registry") or os.path.isdir(f"{own}/cargo/git"):
        variables["CARGO_HOME"] = f"{cache}/cargo"
        _link_cargo_settings(temporary)
    return {**variables, "TMPDIR": seen_as, "TMP": seen_as, "TEMP": seen_as}


def _link_cargo_settings(temporary: str) -> None:
    """They may name a mirror. Follows no link, since commands write here."""
    theirs = os.environ.get("CARGO_HOME") or f"{home()}/.cargo"
    for name in _CARGO_SETTINGS:
        if os.path.isfile(f"{theirs}/{name}"):
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                folder = None
                for step in (temporary, ".cache", "cargo"):
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(step, dir_fd=folder)
                    folder = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                    stack.callback(os.close, folder)
                os.symlink(f"{theirs}/{name}", name, dir_fd=folder)
