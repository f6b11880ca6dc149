"""What one command is to be given."""

from collections.abc import Callable, Sequence
from pathlib import Path

from codewave.base.values import dataclass
from codewave.files.secrets import is_secret
from codewave.permissions.rules import Rule


@dataclass(frozen=True)
class Reach:
    """`writable` is the project and the added folders, or nothing for a command that only reads.

    `rules` are the deny and ask rules. `guards` has the last word on each file that is secret or that a
    `Read` rule matches; what an `Edit` rule matches is read-only, as is `protected`. `readable` has further
    folders to search for such files: the added ones, for a command that only reads.
    """

    project: Path
    writable: Sequence[Path] = ()
    network: bool = False
    guards: Callable[[Path], bool] = is_secret
    rules: Sequence[Rule] = ()
    protected: Sequence[Path] = ()
    readable: Sequence[Path] = ()
