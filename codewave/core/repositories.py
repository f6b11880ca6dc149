"""Opens a folder's repository with as much trust as the person has given. Every call blocks."""

from collections.abc import Callable, Mapping
from pathlib import Path

from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.files.git_changes import GitChanges
from codewave.files.repository import Repository
from codewave.files.staging import Staging
from codewave.project.grants import granted


@dataclass(frozen=True)
class Repositories:
    folders: Folders
    environment: Callable[[], Mapping[str, str]]
    is_folder_trusted: bool

    def for_reading(self, folder: Path) -> GitChanges:
        return GitChanges(Repository(folder, self.environment()), self._is_trusted())

    def for_staging(self, folder: Path) -> Staging:
        return Staging(self._for_changing(folder))

    def for_worktrees(self, folder: Path) -> Repository:
        repository = self._for_changing(folder)
        repository.refuse_old_git()
        return repository

    def _for_changing(self, folder: Path) -> Repository:
        repository = Repository(folder, self.environment())
        if not self._is_trusted():
            repository.refuse_its_programs()
        return repository

    def _is_trusted(self) -> bool:
        return self.is_folder_trusted or bool(granted(self.folders, "git"))
