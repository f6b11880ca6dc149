"""What is given for the folders that an agent has touched."""

from codewave.project.folder_instructions import FolderInstructions
from codewave.project.instructions import MAX_INSTRUCTION_BYTES
from codewave.records import Reply, ToolCall, ToolResult, UserMessage
from tests.support.definitions import write


def touch(path, status="ok", tool="Read"):
    asked = ToolCall(id="c", name=tool, arguments={"file_path": path})
    return [Reply(calls=(asked,)), ToolResult(call_id="c", text="", status=status)]


def source(project, warnings=None, guard=lambda path: False):
    return FolderInstructions(project, guard, (warnings if warnings is not None else []).append)


async def test_each_folder_down_to_the_file_gives_its_own_once(project):
    write(project / "AGENTS.md", "[root] @style.md")
    write(project / "style.md", "[style]")
    write(project / "a/CLAUDE.md", "[a] @../style.md")
    write(project / "a/b/AGENTS.md", "[b]")
    write(project / "c/AGENTS.md", "[c]")
    give, history = source(project), touch("x.py")
    assert await give(history) == {}
    history += touch("a/b/x.py", tool="Edit")
    first, second = (await give(history)).values()
    assert "[a]" in first and "[style]" not in first and "[b]" in second
    history.append(UserMessage(text="@c/x", seen=((str(project / "c/x"), "0" * 64),)))
    assert len(await give(history)) == 3


async def test_denied_calls_dependencies_and_other_places_bring_nothing(project):
    for folder in ("a", "node_modules/p", "../beside"):
        write(project / folder / "AGENTS.md", "[no]")
    (project / "link").symlink_to("../beside")
    history = touch("a/x", "denied") + touch("a/x", "error")
    for name in ("node_modules/p/x", "../beside/x", "link/x", "\0", 3):
        history += touch(name)
    assert await source(project)(history) == {}


async def test_a_denied_file_is_named_once_and_not_given(project):
    write(project / "a/AGENTS.md", "[no]")
    give = source(project, warnings := [], lambda path: path.name == "AGENTS.md")
    history = touch("a/x")
    assert await give(history) == await give(history + touch("a/y")) == {}
    assert len(warnings) == 1


async def test_only_a_new_touch_looks_again_and_a_rewind_forgets(project):
    path = write(project / "a/AGENTS.md", "[old]")
    give, history = source(project), touch("a/x")
    before = await give(history)
    write(path, "[new]")
    assert await give(history) == before
    history += touch("a/y")
    assert "[new]" in str(await give(history))
    path.unlink()
    history += touch("a/y")
    assert list((await give(history)).values()) == [""]
    assert await give(touch("x") * 3) == {}


async def test_all_folders_share_one_limit(project):
    for name in "ab":
        write(project / name / "AGENTS.md", f"{name} line\n" * 12_000)
    texts = await source(project, warnings := [])(touch("a/x") + touch("b/x"))
    assert len("".join(texts.values())) < MAX_INSTRUCTION_BYTES + 1000 and "Only the start" in warnings[0]
