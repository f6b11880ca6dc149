"""Tells the model when a failure may be the sandbox's doing, and what it can do then."""

import os
import re

from codewave.base.confinement import Confinement

_TAIL_CHARACTERS = 20_000
_NAMED_FILES = 5
_NETWORK = re.compile(
    r"network is unreachable|name resolution|(?:not|n't) resolve|name or service not known|getaddrinfo"
    r"|connection refused|(?:failed to|(?:not|n't)) connect|dial tcp|EAI_AGAIN|ENOTFOUND|ENETUNREACH"
    r"|ECONNREFUSED|dns error|failed to download|no matching distribution|unknownhost",
    re.IGNORECASE,
)
_WRITE = re.compile(r"read-only file system|EROFS|resource busy|EBUSY", re.IGNORECASE)
_REFUSED = re.compile(r"operation not permitted|EPERM|no new privileges|docker\.sock", re.IGNORECASE)
_READ = re.compile(r"permission denied|EACCES", re.IGNORECASE)
_WAY_OUT = "If it must, run it again with unsandboxed=true, which asks the user."


def explain(output: str, exit_code: int | None, confinement: Confinement) -> str:
    """Empty unless the output shows a sign of the sandbox. A hidden file is named even after a success."""
    output, causes = output[-_TAIL_CHARACTERS:], []
    names = [path for path in confinement.hidden if os.path.basename(path) in output]
    if names and (exit_code or _READ.search(output)):
        more = f" and {len(names) - _NAMED_FILES} more" if len(names) > _NAMED_FILES else ""
        causes.append(f"The sandbox hides secret and denied files: {', '.join(names[:_NAMED_FILES])}{more}.")
    if not exit_code:
        return " ".join(causes)
    if not confinement.network and _NETWORK.search(output):
        causes.append("The sandbox has no network. If that is the cause, run it again with network=true.")
    if _WRITE.search(output):
        frozen = "".join(
            f" Nothing can be added to or removed from {folder}, since an agent's settings are a link there."
            for folder in confinement.frozen[:_NAMED_FILES]
        )
        causes.append(
            "The sandbox lets a command write only the project and $TMPDIR, and neither .git nor an agent's "
            f"settings.{frozen} {_WAY_OUT}"
        )
    elif _REFUSED.search(output):
        causes.append(f"The sandbox lets a command use no Unix socket and no privilege. {_WAY_OUT}")
    elif _READ.search(output) and not names:
        causes.append("The sandbox may be the cause: it hides credentials and grants no privilege.")
    elif output.startswith("bwrap: "):
        causes.append("The sandbox could not start. Run the command again.")
    return " ".join(causes)
