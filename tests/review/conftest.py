import pytest

from codewave.protocol import review as r
from tests.support.definitions import write
from tests.support.repositories import git


@pytest.fixture
def repository(project, home):
    write(home.parent / ".gitconfig", "[user]\nname = Test\nemail = test@localhost\n")
    git(project, "init", "--initial-branch=main")


@pytest.fixture
async def desk(start, repository):
    """A review by file names. A hunk is named by a text in it."""

    class Desk:
        scope = r.Scope("uncommitted")

        async def files(self):
            review = await self.talk.request(r.ListReview(self.scope))
            return {file.path.name: file for file in review.files}

        async def rows(self):
            return [f"{f.letter} {name} {f.staged}".strip() for name, f in (await self.files()).items()]

        async def diff(self, name):
            return await self.talk.request(r.GetDiff(self.scope, (await self.files())[name]))

        async def act(self, verb, name, hunk=None):
            found = [each.id for each in (await self.diff(name)).hunks if hunk and hunk in each.text]
            assert len(found) == bool(hunk)
            await self.talk.request(r.ActOnReviewed(self.scope, (await self.files())[name], verb, *found))

    desk = Desk()
    desk.talk = await start()
    return desk
