"""Which of Claude Code's hooks and allow rules the person has said yes or no to. Every call blocks.

An answer covers one hook or rule as it was shown, so a new or changed one asks and the others go on working.
"""

from collections.abc import Iterable
from pathlib import Path

from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.errors import FileError
from codewave.project.claude_settings import ClaudeFolder, Offer, claude_folders
from codewave.project.saving import read_record, update_record
from codewave.project.trust import digest_of, visible


@dataclass(frozen=True)
class Consent:
    """One folder's offers, by the answer that they have."""

    folder: ClaudeFolder
    agreed: list[Offer]
    declined: list[Offer]
    unanswered: list[Offer]

    def question(self) -> list[str]:
        lines = [offer.words for offer in self.unanswered]
        lines += [f"Not used either way. {reason}" for reason in self.folder.unused_hooks]
        return list(dict.fromkeys(map(visible, lines)))


def consents(folders: Folders, trusts_project: bool = False) -> list[Consent]:
    """`trusts_project` is `--trust`, which says nothing of the person's own folder."""
    found = []
    for folder in claude_folders(folders):
        answers = _answers(folders, folder) if folder.offers else {}
        by_answer: dict[bool | None, list[Offer]] = {True: [], False: [], None: []}
        for offer in folder.offers:
            answer = True if trusts_project and folder.holder else answers.get(digest_of(offer.definition))
            by_answer[answer].append(offer)
        found.append(Consent(folder, by_answer[True], by_answer[False], by_answer[None]))
    return found


def remember_answer(folders: Folders, shown: Consent, agrees: bool) -> None:
    """For what was unanswered in `shown`, whatever the files say by now. Raises a FileError."""
    answers = _each(shown.agreed, True) | _each(shown.declined, False) | _each(shown.unanswered, agrees)
    update_record(_record(folders), {str(shown.folder.path): answers})


def forget_answers(folders: Folders) -> None:
    update_record(_record(folders), {str(folder.path): None for folder in claude_folders(folders)})


def _each(offers: Iterable[Offer], answer: bool) -> dict[str, bool]:
    return {digest_of(offer.definition): answer for offer in offers}


def _answers(folders: Folders, folder: ClaudeFolder) -> dict[str, bool]:
    try:
        stored = read_record(_record(folders)).get(str(folder.path))
    except FileError:
        return {}  # Saving the next answer says why.
    entries = stored.items() if isinstance(stored, dict) else ()
    return {digest: answer for digest, answer in entries if isinstance(answer, bool)}


def _record(folders: Folders) -> Path:
    return folders.state / "approvals" / "claude-code.json"
