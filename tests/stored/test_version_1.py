"""What people stored in format version 1 must open whole for ever. Never change the files in v1/."""

import hashlib
import json
from pathlib import Path

import pytest

from codewave import Workspace
from codewave.config import Folders
from codewave.llm.choice import stored_key
from codewave.tui.files.editor.drafts import Draft, Drafts
from codewave.tui.prompt.history import History, history_file
from tests.support.agents import notices_in
from tests.support.model_server import call, say

SAMPLES = Path(__file__).parent / "v1"
SESSION = next(SAMPLES.glob("home/projects/*/*")).name


@pytest.fixture(autouse=True)
def stored(home, project):
    sessions = Folders.of(project).sessions.name
    notes = hashlib.sha256(bytes(project / "notes.txt")).hexdigest()[:32]
    for top, folder in (("home", home), ("project", project)):
        for sample in filter(Path.is_file, (SAMPLES / top).rglob("*")):
            name = str(sample.relative_to(SAMPLES / top))
            path = folder / name.replace("SESSIONS", sessions).replace("NOTES", notes)
            path.parent.mkdir(parents=True, exist_ok=True)
            text = sample.read_text().replace("@HOME@", str(home)).replace("@PROJECT@", str(project))
            path.write_text(text.replace("@SESSIONS@", sessions))


@pytest.fixture
async def workspace(stored, model, project):
    async with Workspace.open(project) as workspace:
        yield workspace


def as_far_as(written, read):
    """`read`, without the keys that later versions add."""
    if isinstance(written, dict):
        return {key: as_far_as(value, read[key]) for key, value in written.items()}
    return (
        [as_far_as(*pair) for pair in zip(written, read, strict=True)] if isinstance(written, list) else read
    )


def test_a_projects_sessions_are_looked_for_in_the_same_folder():
    folders = Folders(Path("/home/me/my shop"), Path("settings"), Path("state"))
    assert folders.sessions == Path("state/projects/my-shop-88acd90b2e")


async def test_every_record_comes_back_as_it_was_written(workspace):
    session = (await workspace.create_agent(resume=SESSION)).agent.session
    written = [json.loads(line) for line in session.path.read_text().splitlines()[1:]]
    first, last = (
        written.index(entry)
        for entry in written
        if entry.get("text") == "Never mind" or entry["kind"] == "rewound"
    )
    del written[first : last + 1]
    for entry, record in zip(written, session.records, strict=True):
        assert as_far_as(entry, record.model_dump(mode="json")) == entry
    assert [number for number, _ in session.prompts] == [1, 2, 4, 5, 6]


async def test_the_conversation_goes_on_from_its_summary_with_no_notice_repeated(workspace, model):
    await (await workspace.create_agent(resume=SESSION)).agent.send("And now?")
    sent = model.requests[0].said("user", "assistant", "tool")
    assert "The notes were edited" in sent and "Edit the notes" not in sent
    assert [notice["task-type"] for notice in notices_in(sent)] == ["workflow"]


async def test_tasks_are_listed_and_a_workflow_resumes(workspace, model, project):
    handle = await workspace.create_agent(resume=SESSION)
    build, check = workspace.background_tasks()
    assert (build.description, build.status, build.exit_code) == ("Build", "failed", 3)
    assert Path(build.output_path).read_text() == "built\n"
    assert [step.status for step in check.steps] == ["completed", "failed"]
    (project / "ready").touch()
    model.script(call("Workflow", description="Again", resume=check.id), say("Checking."))
    handle.agent.send("Check it again")
    await handle.when_finished()
    assert workspace.background_tasks()[-1].status == "completed"


async def test_a_checkpoint_restores_its_file(workspace, project):
    await (await workspace.create_agent(resume=SESSION)).rewind(1)
    assert (project / "notes.txt").read_text() == "first\n"


async def test_a_deleted_file_of_unknown_mode_comes_back_private(workspace, project):
    (notes := project / "notes.txt").unlink()
    await (await workspace.create_agent(resume=SESSION)).rewind(1, force=True)
    assert (notes.read_text(), notes.stat().st_mode & 0o777) == ("first\n", 0o600)


async def test_what_was_open_to_other_users_is_closed(home, project):
    state = [home, *(path for path in home.rglob("*") if path.name != "config.toml")]
    for path in state:
        path.chmod(0o755 if path.is_dir() else 0o644)
    async with Workspace.open(project):
        assert {path.stat().st_mode & 0o777 for path in state} == {0o600, 0o700}


async def test_settings_trust_and_approvals_hold(workspace, model):
    assert (workspace.settings.theme, workspace.settings.tasks.on_exit, workspace.warnings) == (
        "light",
        "stop",
        [],
    )
    model.script(call("Bash", command="make --version; echo $STAGE"), say("Done."))
    agent = (await workspace.create_agent()).agent
    await agent.send("Run it")
    result = agent.session.records[-2]
    assert (result.status, result.text.splitlines()[-1]) == ("ok", "test")


async def test_keys_and_earlier_prompts_are_there(project):
    assert stored_key("https://models.example/v1") == "stored-key-0123456789"
    history = History(history_file(Folders.of(project)))
    await history.load()
    await history.close()
    assert [history.earlier("") for _ in range(3)] == ["Build it", "Edit the notes", None]


def test_the_editors_unsaved_text_is_there(project):
    drafts = Drafts(Folders.of(project).state / "unsaved")
    assert drafts.paths_within(project) == [project / "notes.txt"]
    assert drafts.find(project / "notes.txt") == Draft(base="first\n", text="first, and more\n")
