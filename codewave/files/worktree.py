"""A branch with a checkout of its own: what it holds, and how that comes back. Everything blocks."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.repository import Repository
from codewave.protocol.requests import MergePreview

INCLUDE_FILE = ".worktreeinclude"
BRANCH_PREFIX = "codewave-"
_MAX_DIFF_CHARACTERS = 500_000
_CUT_SHORT = "\n\\ The rest of this long diff is left out."
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


def copy_included(origin: Repository, checkout: Path) -> list[str]:
    """Copies the untracked files that an include file names, and gives their names."""
    copied = []
    for name in origin.names("ls-files", "--others", "--ignored", f"--exclude-per-directory={INCLUDE_FILE}"):
        target = checkout / name
        # A committed link must not lead the copy out of the checkout.
        if name.endswith("/") or os.path.lexists(target) or target.parent.resolve() != target.parent:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(origin.top / name, target, follow_symlinks=False)
        copied.append(name)
    return copied


def untracked_stamps(checkout: Repository) -> dict[str, str]:
    """The size and time of each file that git does not track, ignored or not."""
    found = ((name, (checkout.top / name).lstat()) for name in checkout.names("ls-files", "--others"))
    return {name: f"{status.st_size} {status.st_mtime_ns}" for name, status in found}


@dataclass
class Worktree:
    """It began at the commit `base` of `origin`. `given` has the stamps of its files after its set-up."""

    name: str
    branch: str
    base: str
    checkout: Repository
    origin: Repository
    copied: Collection[str]
    given: Mapping[str, str]

    def new_files(self) -> list[str]:
        """The untracked ones, ignored or not, that were made or changed after its set-up."""
        return [name for name, now in untracked_stamps(self.checkout).items() if self.given.get(name) != now]

    def holds_work(self) -> bool:
        here = self.checkout
        tips = filter(None, ("HEAD", here.resolve(f"refs/heads/{self.branch}")))
        # Another worktree's branch keeps no commit safe, since it may be removed next.
        lasting = (f"--exclude={BRANCH_PREFIX}*", "--branches")
        kept = filter(None, (self.base, self.origin.resolve("HEAD"), *lasting))
        return bool(
            here.git("rev-list", "-1", *tips, "--not", *kept, "--")
            or here.uncommitted()
            or _unfinished(here)
            or self.new_files()
            or self._has_inner_repository()
        )

    def commit_all(self) -> list[str]:
        """Puts all of its work on its branch, and names the files that differ from its base."""
        if (tip := self._tip()) != self.checkout.resolve("HEAD"):
            self.checkout.git("reset", "--quiet", tip, "--")
        return self.checkout.differing(self.base, tip)

    def preview(self) -> MergePreview:
        return self._plan()[0]

    def refuse_if_changed(self, now: MergePreview, seen: str | None) -> None:
        if seen not in (None, now.state):
            raise FileError(f"The worktree {self.name} has changed meanwhile.", "Run /merge again.")

    def merge(self, seen: str | None) -> MergePreview:
        """Does it unless the preview that it gives names an obstacle."""
        preview, head, tree = self._plan()
        self.refuse_if_changed(preview, seen)
        if preview.conflicts or preview.clashes or not preview.files:
            return preview
        tip = result = preview.commit
        if self.origin.git("merge-base", head, tip) != head:
            result = self.origin.commit(tree, f"Merge branch '{self.branch}'", head, tip)
        # Git checks every file again before it writes the first.
        careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--quiet")
        self.origin.git("merge", *careful, result)
        self.checkout.git("reset", "--quiet", tip, "--")
        return preview

    def start_over(self) -> None:
        """Drops all work, and leaves what its set-up made."""
        head = self.origin.git("rev-parse", "HEAD")
        self.checkout.git("reset", "--quiet", "HEAD", "--")
        for name in self.new_files():
            (shutil.rmtree if name.endswith("/") else os.unlink)(self.checkout.top / name)
        self.checkout.git("checkout", "--quiet", "--force", "-B", self.branch, head, "--")

    def _plan(self) -> tuple[MergePreview, str, str]:
        """Also gives the origin's commit, and the tree that the merge would have."""
        origin = self.origin
        for place in (origin, self.checkout):
            if _unfinished(place):
                raise FileError(f"A merge or a rebase is under way in {place.top}.", "Finish or abort it.")
        head, tip = origin.git("rev-parse", "HEAD"), self._tip()
        merging = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", head, tip)
        tree, *conflicts = filter(None, origin.git(*merging, codes=(0, 1)).split("\0"))
        ends = (origin.git("merge-base", head, tip), tip) if conflicts else (head, tree)
        files = origin.differing(*ends)
        uncommitted, added = set(origin.uncommitted()), set(origin.differing(head, tree, "--diff-filter=A"))
        clashes = [f for f in files if f in uncommitted or (f in added and self._is_in_the_way(f, files))]
        in_commit = set(origin.names("ls-tree", "-r", "--name-only", tip))
        diff = origin.git("diff-tree", "-r", "-p", "--no-renames", *ends)
        preview = MergePreview(
            name=self.name,
            branch=self.branch,
            target=origin.git("branch", "--show-current") or f"the detached HEAD at {head[:8]}",
            target_folder=origin.top,
            target_commit=head,
            commit=tip,
            state=origin.resolve(f"{tip}^{{tree}}"),
            files=tuple(files),
            diff=diff[:_MAX_DIFF_CHARACTERS] + _CUT_SHORT * (len(diff) > _MAX_DIFF_CHARACTERS),
            conflicts=tuple(dict.fromkeys(conflicts)),
            clashes=tuple(clashes),
            left_behind=tuple(name for name in self.new_files() if name not in in_commit),
        )
        return preview, head, tree

    def _tip(self) -> str:
        """A commit with all of its work. The checkout's index and branch stay as they are."""
        here = self.checkout
        untouched = self.given.keys() - self.new_files()
        left_out = {*self.copied, *untouched.intersection(here.names("ls-files", "-o", "--exclude-standard"))}
        with tempfile.TemporaryDirectory() as folder:
            index = shutil.copy2(here.top / here.git("rev-parse", "--git-path", "index"), f"{folder}/index")
            here.git("add", "--all", GIT_INDEX_FILE=index)
            left_out -= set(self.origin.names("ls-tree", "-r", "--name-only", "HEAD"))
            names = "".join(f"{name.rstrip('/')}\0" for name in left_out)
            here.git("update-index", "--force-remove", "-z", "--stdin", given=names, GIT_INDEX_FILE=index)
            tree = here.git("write-tree", GIT_INDEX_FILE=index)
        head = here.git("rev-parse", "HEAD")
        theirs = self.origin.git("rev-parse", "HEAD")
        if left_out.intersection(here.names("log", "--format=", "--name-only", f"{theirs}..{head}", "--")):
            # A copied file is often a secret, so the commits that hold one stay out of the history.
            head = here.git("merge-base", theirs, head)
        is_same = tree == here.resolve(f"{head}^{{tree}}")
        return head if is_same else here.commit(tree, f"Work from the worktree {self.name}", head)

    def _is_in_the_way(self, name: str, changing: Collection[str]) -> bool:
        """Whether something that the merge does not replace is where that new file would go."""
        top, path = self.origin.top, Path(name)
        if any((top / above).is_file() and str(above) not in changing for above in path.parents):
            return True
        if (top / path).is_dir():
            return bool(self.origin.names("ls-files", "--others", "--", f":(literal){name}"))
        return os.path.lexists(top / path)

    def _has_inner_repository(self) -> bool:
        """Its commits may exist nowhere else."""
        entries = self.checkout.names("ls-files", "--stage")
        inner = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
        inner += [name for name in self.given if name.endswith("/")]
        return any(os.path.lexists(self.checkout.top / name / ".git") for name in inner)


def _unfinished(place: Repository) -> bool:
    folder = place.top / place.git("rev-parse", "--git-dir")
    return any(os.path.lexists(folder / name) for name in _UNFINISHED)
