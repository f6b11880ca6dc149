import pytest

from codewave.errors import GitNeedsTrust
from codewave.protocol import review as r
from codewave.protocol.requests import GiveTrust
from tests.support.definitions import write
from tests.support.model_server import say
from tests.support.repositories import commit, git


async def test_a_filter_runs_only_once_trusted_and_is_never_left_out(desk, start, project):
    write(project / ".gitattributes", "a filter=loud\n")
    commit(project, "a", "ONE\n")
    git(project, "config", "filter.loud.clean", "touch ../ran; tr a-z A-Z")
    (project / "a").write_text("two\n")
    assert "+two" in (await desk.diff("a")).hunks[0].text
    for request in (r.StageAll(), r.Commit("x"), r.DraftCommitMessage()):
        with pytest.raises(GitNeedsTrust, match=r"filter\.loud\.clean"):
            await desk.talk.request(request)
    for verb in ("stage", "unstage", "revert"):
        with pytest.raises(GitNeedsTrust):
            await desk.act(verb, "a")
    assert not (project.parent / "ran").exists()
    await desk.talk.request(GiveTrust("git"))
    desk.talk = await start()
    await desk.act("stage", "a", "+TWO")
    assert git(project, "show", ":a") == "TWO"


async def test_the_model_drafts_from_what_is_staged_less_the_secrets(desk, start, project, model):
    desk.talk = await start(permission_mode="default")
    commit(project, "a", "one\n")
    for name, text in {"a": "two\n", ".env": "K=hush\n"}.items():
        write(project / name, text)
    await desk.talk.request(r.StageAll())
    write(project / "loose", "unstaged\n")
    model.script(say("```\nCount to two\n```"))
    assert await desk.talk.request(r.DraftCommitMessage()) == "Count to two"
    sent = model.requests[-1].said("user")
    assert "+two" in sent and "Change a" in sent and "hush" not in sent and "unstaged" not in sent
    assert model.requests[-1].tools == [] and desk.talk.agent.session.usage.output_tokens


async def test_a_folder_in_a_files_place_is_neither_staged_nor_drafted_with_it(desk, start, project, model):
    desk.talk = await start(permission_mode="default")
    commit(project, "con[f]ig", "one\n")
    (project / "con[f]ig").unlink()
    write(project / "con[f]ig/.env", "K=hush\n")
    await desk.act("stage", "con[f]ig")
    assert await desk.rows() == ["D con[f]ig wholly", "? .env"]
    write(project / "con[f]ig/plain", "words\n")
    await desk.talk.request(r.StageAll())
    model.script(say("Split it"))
    await desk.talk.request(r.DraftCommitMessage())
    assert "+words" in (sent := model.requests[-1].said("user")) and "hush" not in sent


async def test_a_program_for_the_clean_up_after_a_commit_needs_trust(desk, project):
    git(project, "config", "gc.recentObjectsHook", "touch ran")
    with pytest.raises(GitNeedsTrust, match="recentobjectshook"):
        await desk.talk.request(r.Commit("x"))
