"""What a front end may ask of a conversation. Each is a `Request` of the type that answers it.

A request that cannot be carried out raises a `CodeWaveError` with words for the person.
"""

import base64
from collections.abc import Sequence
from dataclasses import field
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BeforeValidator, PlainSerializer

from codewave.config import PermissionMode, RuleKind
from codewave.errors import Grant
from codewave.events import Approval, Frozen, Outcome, new_id
from codewave.protocol.tasks import TaskOutput
from codewave.records import BackgroundTask, ChangedFile, Image, Restoration

T = TypeVar("T")
# "detach" leaves the work running, and "stop" ends it. The other two matter only for the last screen:
# "quit" does as `tasks.on_exit` says, as does a lost screen; "end" stops, or keeps if that says so.
Leaving = Literal["detach", "quit", "end", "stop"]
Bytes = Annotated[
    bytes,
    PlainSerializer(lambda data: base64.b64encode(data).decode()),
    BeforeValidator(lambda text: base64.b64decode(text, validate=True)),
]


class Request(Frozen, Generic[T]):
    """The name of a subclass is its tag in JSON."""


class Answer(Frozen):
    """What a slash command says."""

    text: str
    is_markdown: bool = False


class InView(Frozen):
    """The file in the person's editor. `selection` begins on the line `first`, counted from 1."""

    path: Path
    first: int = 0
    selection: str = ""


class Submit(Request[Answer | None]):
    """A prompt or a slash command, as typed. None says that it is queued.

    Its `id` then comes back in a `TurnEnded` or a `PromptsReturned`. While a turn is stopping it is held.
    `piped` follows the text, and is no command and mentions no file. `attached` is what an editor embedded.
    """

    text: str
    steer: bool = False
    piped: str = ""
    attached: str = ""
    images: tuple[Image, ...] = ()
    waits_for_tools: bool = False
    id: str = field(default_factory=new_id)
    in_view: InView | None = None


class MayShow(Request[bool]):
    """Whether this file would go with a prompt, as the one `InView`."""

    path: Path


class TakeBack(Request[bool]):
    """Returns a queued prompt. False if its turn has begun."""

    prompt_id: str


class RunOwnCommand(Request[None]):
    """The person's `!command`, which passes no rule. It is answered when the command has ended.

    One that ends in `&` becomes a background task.
    """

    command: str


class Cancel(Request[bool]):
    """Stops the turn and the person's commands, and returns queued prompts. False if nothing ran."""


class Background(Request[bool]):
    """Ctrl-B. False if nothing was attached."""


class AnswerApproval(Request[bool]):
    """False if the question is no longer open: the first answer wins. A refused one leaves it open."""

    approval_id: str
    approval: Approval


class ListedRule(Frozen):
    """`source` is in words, such as "this session" or a file's name."""

    kind: RuleKind
    text: str
    source: str
    removable: bool


class ListRules(Request[tuple[ListedRule, ...]]):
    """The denies, the asks and then the allows."""


class AddRule(Request[None]):
    """It is saved for the project, unless it is only `for_session`."""

    kind: RuleKind
    text: str
    for_session: bool = False


class RemoveRule(Request[None]):
    kind: RuleKind
    text: str


class GiveTrust(Request[None]):
    """Answers a `NeedsTrust`, for the project and for good."""

    grant: Grant


class SetOptions(Request[None]):
    model: str | None = None
    mode: PermissionMode | None = None


class WhenStopped(Request[None]):
    """Answered once a cancel has run its course, even if a new turn follows at once."""


class WhenFinished(Request[Outcome | None]):
    """Answered with the last turn's outcome, once nothing more will happen by itself."""


class Claim(Request[tuple[str, ...]]):
    """Answered with the texts of those returned prompts that no other screen has claimed first."""

    prompt_ids: tuple[str, ...]


class Fork(Request[str]):
    """Stores a new session with this one's history, and is answered with its id."""


class Follow(Request[None]):
    """To a host. Without `streams` it sends no pieces of replies or output. Turned on, it catches up."""

    streams: bool


class Recall(Request[None]):
    """To a host. The records that it had left out come as `Recalled`, ahead of the answer."""


class Leave(Request[tuple[str, ...]]):
    """To a host, as a client's last request. If that ends the host, it is answered once all has closed.

    The answer is a sentence on each thing that the disk refuses.
    """

    how: Leaving


class ListUnsaved(Request[tuple[str, ...]]):
    """A sentence on each thing that the disk refuses."""


class WarmUp(Request[None]):
    """Prepares the first model request, and starts to prune what is old."""


class ReloadSettings(Request[None]):
    """Reads the files again, as after the set-up."""


class GetKeysInUse(Request[tuple[str, ...]]):
    """For a front end to leave out of what it stores."""


class GetShell(Request[tuple[Path, dict[str, str]]]):
    """The folder and the variables for a program that borrows the terminal."""


class ListModels(Request[tuple[str, ...]]):
    """What `SetOptions` could switch to. Only if it `asks_server` is anything contacted."""

    asks_server: bool = False


class GetFigures(Request[tuple[int, float]]):
    """The model's window in tokens, and the dollars spent. Either is 0 if unknown."""


class ListWorkflows(Request[tuple[str, ...]]):
    """The names of the saved ones."""


class ListKeptElsewhere(Request[tuple[BackgroundTask, ...]]):
    """The kept tasks that run for this folder's closed sessions."""


class MeasureTasks(Request[tuple[BackgroundTask, ...]]):
    """The background tasks, oldest first, with their ports, CPU and memory."""


class GetTaskOutput(Request[TaskOutput]):
    task_id: str


class StopTask(Request[None]):
    """Answered once the task has ended."""

    task_id: str


class KeepTask(Request[None]):
    """Without an id, keeps every command that can be kept."""

    task_id: str | None = None
    keep: bool = True


class TypeToTask(Request[None]):
    task_id: str
    text: str


class RunTaskAgain(Request[BackgroundTask]):
    task_id: str


class FileChanges(Frozen):
    """`prompts` has the number and text of each prompt that is still in the conversation.

    `uncovered` is a sentence where snapshots fail. `can_undo` tells whether `UndoRewind` has anything to do.
    """

    files: tuple[ChangedFile, ...]
    by_prompt: tuple[tuple[int, tuple[ChangedFile, ...]], ...]
    prompts: tuple[tuple[int, str], ...]
    uncovered: str = ""
    can_undo: bool = False


class ListChanges(Request[FileChanges]):
    """What the agents changed, by tools or commands. `files` sums those from a prompt on."""

    since_prompt: int = 0


class SaveFile(Request[bool]):
    """False, with nothing written, if the disk holds a version whose SHA-256 is not among `over`.

    No agent's edit comes between that look and the write. With `over` None, it saves over anything.
    """

    path: Path
    data: Bytes
    over: tuple[str, ...] | None


class RevertFile(Request[tuple[Path, ...]]):
    """Answered with the files that someone else changed since. Without `force`, any of them stops it."""

    file: ChangedFile
    force: bool = False


class Rewind(Request[tuple[Path, ...]]):
    """Cancels, and goes back to just before a prompt. Answered like `RevertFile`.

    With `keep_theirs`, it leaves the files that someone else changed as they are, and restores the others.
    """

    prompt: int
    conversation: bool = True
    files: bool = True
    force: bool = False
    keep_theirs: bool = False


class UndoRewind(Request[tuple[Path, ...]]):
    """Takes back the last rewind or revert since the newest prompt. Answered like `RevertFile`."""

    force: bool = False
    keep_theirs: bool = False


class PreviewRewind(Request[tuple[tuple[Restoration, ...], bool]]):
    """What `Rewind`, or with no prompt `UndoRewind`, would do to files, and if it alters the history."""

    prompt: int | None


class MergePreview(Frozen):
    """What merging a worktree's `commit` into `target` would do. `state` changes whenever its work does.

    `clashes` have uncommitted changes in the target. `left_behind` are new files that no merge takes along.
    """

    name: str
    branch: str
    target: str
    target_folder: Path
    target_commit: str
    commit: str
    state: str
    files: tuple[str, ...]
    diff: str
    conflicts: tuple[str, ...]
    clashes: tuple[str, ...]
    left_behind: tuple[str, ...]
    is_own: bool = False
    is_removed: bool = False

    @property
    def obstacle(self) -> str:
        conflict = f"The work conflicts with {self.target} in {listing(self.conflicts)}."
        clash = f"It clashes with uncommitted work in {listing(self.clashes)}: commit or stash that first."
        return " ".join([conflict] * bool(self.conflicts) + [clash] * bool(self.clashes))

    @property
    def outcome(self) -> str:
        """For the answer to a `Merge`."""
        if self.obstacle:
            return f"Nothing was changed. {self.obstacle}"
        done = f"Merged {self.name} into {self.target}: {listing(self.files)}."
        stays = (
            f" Ignored or copied files keep the worktree: {listing(self.left_behind)}."
            f" In the app, /merge {self.name} offers to discard them."
        )
        rest = " The worktree is removed." if self.is_removed else stays * bool(self.left_behind)
        return (done if self.files else f"The worktree {self.name} has nothing to merge.") + rest

    @property
    def prompt(self) -> str:
        """Hands the obstacle to the agent."""
        steps = [f"The worktree {self.name} cannot be merged into {self.target} yet."]
        if self.conflicts:
            other = self.target_commit if self.is_own else self.commit
            steps.append(
                f"It conflicts in {listing(self.conflicts, 50)}. {'Commit your work here. ' * self.is_own}"
                f"Run `git merge {other}`, resolve the conflicts so that both sides' aims hold, and commit."
            )
        if self.clashes:
            steps.append(
                f"It changes {listing(self.clashes, 50)}, where {self.target_folder} has uncommitted work "
                f"of mine. Compare that with the commit {self.commit}, and propose how to combine them. "
                "Lose none of my work."
            )
        return " ".join(steps)


class PreviewMerge(Request[MergePreview]):
    """Of the project's worktree with that name, or else of the conversation's own. It changes nothing."""

    name: str = ""


class Merge(Request[MergePreview]):
    """Changes nothing if the answer has an obstacle. It is refused unless the `state` is still as `seen`."""

    name: str = ""
    seen: str | None = None


class DiscardWorktree(Request[None]):
    """Deletes its work for good. The conversation's own stays, as a fresh checkout.

    It is refused unless the `state` is still as `seen`.
    """

    name: str = ""
    seen: str | None = None


def listing(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(name if name.isprintable() else ascii(name) for name in names[:most])
    return shown + f" and {len(names) - most:,} more" * (len(names) > most)
