"""The Edit and Write tools."""

import asyncio
import dataclasses
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import Field

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.concurrency import despite_cancel
from codewave.base.patterns import lazy_pattern
from codewave.base.redaction import MARK
from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.buffers import Buffers
from codewave.files.disk import MAX_FILE_BYTES, locate, real, shown
from codewave.files.hunks import abridged
from codewave.files.look_alikes import tell_of_look_alike
from codewave.files.reading import LINE_CUT
from codewave.files.replace import flatten, keep_line_ends, replace
from codewave.files.revision import revision_diff
from codewave.files.seen import SeenFiles, Version, version_of
from codewave.files.text import TextFile, printable
from codewave.files.writer import FileWriter, Revise
from codewave.languages.servers import LanguageServers
from codewave.permissions.actions import EditPath, Permit, ReadPath
from codewave.tools.typed import Parameters, TypedTool

MAX_ERRORS_TOLD = 10
# As Python's, TypeScript's and Go's servers write them.
_VALUES = lazy_pattern(
    r"""(?<=Literal\[)(?:"[^"]*"|'[^']*'|[^\]])*|(?<=')".*?"(?=')|(?<=constant )(?:".*?"|\d+)"""
)
NEW_ERRORS = "The language server finds these new errors:"


class _FileParameters(Parameters):
    file_path: str
    encoding: str = Field("", description="Only if not UTF-8")


class EditParameters(_FileParameters):
    old_string: str
    new_string: str
    replace_all: bool = False


class WriteParameters(_FileParameters):
    content: str = Field(max_length=MAX_FILE_BYTES)


P = TypeVar("P", bound=_FileParameters)


@dataclass
class _Draft:
    """What the latest revision of one call came to."""

    base: Version = b""
    result: Version = b""
    diff: str = ""
    summary: str = ""
    texts: tuple[str | None, str] = (None, "")


@dataclass
class _ChangeTool(TypedTool[P]):
    """Shows a change, asks, and then makes it afresh on the file as it is by then."""

    # Whether the change leaves what another agent has changed meanwhile in place.
    merges: ClassVar[bool]

    root: Path
    permit: Permit
    seen: SeenFiles
    writer: FileWriter
    buffers: Buffers | None = None
    languages: LanguageServers | None = None

    @abstractmethod
    def revise(self, arguments: P, text: str | None, name: str) -> tuple[str, str]:
        """The new text, and the result that tells of it. `text` is None if there is no such file."""

    def forms(self, before: bytes, path: Path, encoding: str) -> tuple[TextFile, TextFile]:
        """The file as it is, and the one whose encoding the new text takes."""
        file = TextFile.for_editing(before, path, encoding)
        return file, file

    async def perform(self, arguments: P, call: Call) -> ToolOutput:
        given = locate(self.root, arguments.file_path)
        path, name = await asyncio.to_thread(real, given), shown(self.root, given)
        read_as, draft = self.seen.version(path), _Draft()
        buffers = self.buffers or Buffers()
        twin = await asyncio.to_thread(tell_of_look_alike, given, self.permit.hides)

        def revise(before: bytes | None, expected: Version | None, when: str) -> bytes:
            drafted_on, draft.base = draft.base, version_of(before)
            if expected is not None and not self._unchanged(path, expected, draft.base):
                raise FileError(f"{name} changed {when}, so it was left alone.", "Read it again, then retry.")
            named = TextFile.named(arguments.encoding or "utf-8")
            if unsaved is not None and named.encoding != "utf-8":
                raise FileError(
                    f"{name} has unsaved changes in the editor.", "Ask the user to save it first."
                )
            old, form = (None, named) if before is None else self.forms(before, given, arguments.encoding)
            new, draft.summary = self.revise(arguments, old.text if old else None, name)
            after = form.encode(new)
            draft.result, draft.texts = version_of(after), (old.text if old else None, new)
            remarks = ["This also saves what is unsaved in the editor."] * (unsaved is not None)
            if old is form and not form.bom and named.encoding != "utf-8":
                remarks.append(f"Encoding: {form.label}.")
            if draft.base != drafted_on or not draft.diff:
                draft.diff = revision_diff(old, dataclasses.replace(form, text=new), name, remarks)
            return after

        def propose(before: bytes | None) -> bytes:
            # A file that is gone has nothing to lose, and cannot be read again.
            return revise(before, None if before is None else read_as, "since you read it")

        try:
            async with buffers.held(given) as unsaved:
                if unsaved is not None and read_as is None and not self.merges:
                    raise FileError(f"{name} has unsaved changes in the editor.", "Read it, then retry.")
                await self.writer.preview(path, _preferring(unsaved, propose))
        except FileError as error:
            await self.permit.check(ReadPath(self.name, given))  # The error may quote the file.
            if twin:
                raise FileError(error.cause, twin) from None
            raise
        await self.permit.check(EditPath(self.name, given, draft.diff))
        approved, promised = draft.base, draft.summary

        def confirm(before: bytes | None) -> bytes:
            after = revise(before, approved, "while approval was open")
            if self.merges and draft.summary != promised:  # Another agent's edit added or took away a match.
                raise FileError(f"{name} changed while approval was open.", "Read it again, then retry.")
            return after

        async def land(unsaved: bytes | None) -> None:
            change = await self.writer.change(path, _preferring(unsaved, confirm))
            call.if_interrupted(lambda: f"The write finished first. {draft.summary}")
            if draft.base == read_as or not self.merges:
                self.seen.note(path, draft.result)
            if unsaved is not None:
                await buffers.replace(given, unsaved, change.after)

        call.if_interrupted(lambda: f"{name} was not changed.")
        async with buffers.held(given) as unsaved:
            await despite_cancel(land(unsaved))
        told = f"{draft.summary} {twin}".rstrip()
        return ToolOutput(told + await self._new_errors(path, name, draft), diff=abridged(draft.diff) or None)

    async def _new_errors(self, path: Path, name: str, draft: _Draft) -> str:
        if not (self.languages and self.languages.serves(path)):
            return ""
        before, after = (printable(flatten(text or "")) for text in draft.texts)
        errors = await self.languages.new_errors(path, before, after)
        lines = [
            f"{name}:{e.line + 1}:{e.column + 1}: {_without_foreign_values(e.message, after)[:500]}"
            for e in errors[:MAX_ERRORS_TOLD]
        ]
        lines += [f"[{len(errors) - len(lines)} more are left out.]"] * (len(errors) > len(lines))
        return "\n".join(["", NEW_ERRORS, *lines]) if lines else ""

    def _unchanged(self, path: Path, earlier: Version, now: Version) -> bool:
        return self.writer.only_agents_changed(path, earlier, now) if self.merges else earlier == now


def _without_foreign_values(message: str, text: str) -> str:
    """A type can spell out a constant of another file, which the model may be forbidden to read."""
    return _VALUES.sub(lambda found: found[0] if found[0].strip("\"'") in text else "…", message)


def _refuse_hidden_key(given: str, text: str | None) -> None:
    if MARK in given and MARK not in (text or ""):
        raise FileError(f"{MARK} stands for a key that is hidden from you.", "Use Edit on the other lines.")


def _preferring(unsaved: bytes | None, revise: Revise) -> Revise:
    """The change is made to what the person sees in their editor, so that both are saved."""
    return revise if unsaved is None else lambda _on_disk: revise(unsaved)


class EditTool(_ChangeTool[EditParameters]):
    name = "Edit"
    description = (
        "Replace text in a file. old_string must match exactly (without Read's line numbers), "
        "and only once unless replace_all."
    )
    parameters = EditParameters
    merges = True

    def revise(self, arguments: EditParameters, text: str | None, name: str) -> tuple[str, str]:
        old, new = arguments.old_string, arguments.new_string
        _refuse_hidden_key(old + new, text)
        if not old and not text:
            return new, f"Wrote {name}."
        if text is None:
            raise FileError(f"{name} does not exist.", "Check the path, or create it with Write.")
        if not old:
            raise FileError("old_string is empty.", "Give the text to replace, or use Write.")
        if flatten(old) == flatten(new):
            raise FileError("old_string and new_string are the same.", "Give the changed text.")
        if max(0, len(new) - len(old)) * flatten(text).count(flatten(old)) > MAX_FILE_BYTES:
            raise FileError(f"{name} would grow by more than 20 MB.", "Change it with a command.")
        changed, count = replace(text, old, new, arguments.replace_all)
        return changed, f"Edited {name}." if count == 1 else f"Edited {name} in {count} places."


class WriteTool(_ChangeTool[WriteParameters]):
    name = "Write"
    description = "Create a file, with its folders, or replace all of one. Prefer Edit for changes."
    parameters = WriteParameters
    merges = False

    def forms(self, before: bytes, path: Path, encoding: str) -> tuple[TextFile, TextFile]:
        """No old byte stays, so the file may take another encoding."""
        try:
            return super().forms(before, path, encoding)
        except FileError:
            if not encoding:
                raise
            return TextFile.decode(before, path), TextFile.named(encoding)

    def revise(self, arguments: WriteParameters, text: str | None, name: str) -> tuple[str, str]:
        _refuse_hidden_key(arguments.content, text)
        if text is None:
            return arguments.content, f"Created {name}."
        if LINE_CUT in arguments.content and LINE_CUT not in text:
            raise FileError(f"{LINE_CUT} stands for text that Read left out.", "Use Edit on the other lines.")
        spelled_out = "\r\n" in arguments.content
        return arguments.content if spelled_out else keep_line_ends(text, arguments.content), f"Wrote {name}."
