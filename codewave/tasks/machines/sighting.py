"""What one look at the jobs' folders on a machine shows."""

from collections.abc import Iterable

from codewave.base.values import dataclass
from codewave.tasks.machines.link import Link


@dataclass
class Sighting:
    """`phase` is one of those in `look` of remote.bash. The log had `final_size` when the command exited.

    `remark` says that it `left` processes running, or that Slurm had `signalled` it.
    """

    phase: str
    slurm_id: str = ""
    code: int | None = None
    final_size: int = 0
    remark: str = ""
    size: int = 0


async def look(link: Link, keys: Iterable[str]) -> dict[str, Sighting]:
    seen: dict[str, Sighting] = {}
    for line in (await link.ask("jobs", "look", *keys)).lines:
        match line.split("|"), line.split():
            case [key, phase, slurm_id, ending], _:
                seen[key] = sighting = Sighting(phase, slurm_id.partition(";")[0])
                code, size, remark, *_ = [*ending.split(), "", "", ""]
                if code.isdigit() and size.isdigit():
                    sighting.code, sighting.final_size, sighting.remark = int(code), int(size), remark
            case _, [size, path] if size.isdigit() and (key := path.removesuffix("/log")) in seen:
                seen[key].size = int(size)
    return seen
