import pytest
from PIL import Image

from codewave import events
from codewave.protocol.requests import Submit
from tests.support.definitions import write


async def test_mentioned_files_are_attached_unless_a_rule_denies_them(start, model, project):
    (project / "src").mkdir()
    (project / "src" / "a b.py").write_text("spaced\n")
    (project / "notes.md").write_text("noted\n")
    Image.new("P", (2, 2)).save(project / "picture.gif")
    (project / ".env").write_text("SECRET\n")
    (project / "link").symlink_to(".env")
    talk = await start(deny=["Read(.env)"])
    text = 'See @notes.md, @"src/a b.py" (@src) @picture.gif @.env @link @nobody me@notes.md'
    await talk.submit(text)
    await talk.agent.when_idle()
    images = talk.agent.session.records[0].images
    told = model.requests[0].fresh
    assert told.startswith(text) and told.count("noted") == 1 and "spaced" in told and "SECRET" not in told
    assert "[Attached: src]\na b.py" in told and [image.media_type for image in images] == ["image/gif"]
    assert [warned.text.split()[0] for warned in talk.seen(events.Warned)] == ["@.env", "@link"]


async def test_a_mention_may_name_lines(start, project):
    for name in "abc":
        (project / name).write_text(f"in {name}\n")
    talk = await start()
    attached, _ = await talk.conversation.attach(Submit("@a:1, @b:1-2 and @c:1:4."))
    assert all(f"in {name}" in attached for name in "abc")


@pytest.mark.parametrize(
    ("place", "first", "last"),
    [
        ("app.py:1500", 1400, 1600),
        ("app.py:1200:7,", 1100, 1300),
        ("app.py:1200-1250", 1100, 1350),
        ('"app.py":1250-1200', 1100, 1350),
        ("app.py#L20-L30", 1, 130),
    ],
)
async def test_the_lines_around_a_place_are_attached(start, project, place, first, last):
    write(project / "app.py", f"{'x' * 40}\n" * 1600)
    attached, _ = await (await start()).conversation.attach(Submit(f"See @{place}"))
    numbers = [int(line.split()[0]) for line in attached.split("\n") if "\t" in line]
    assert numbers == list(range(first, last + 1))


async def test_long_lines_before_a_place_do_not_push_it_out(start, project):
    write(project / "a", f"{'x' * 1900}\n" * 300)
    attached, _ = await (await start()).conversation.attach(Submit("@a:200 and @a:1"))
    assert "\n200\tx" in attached and "\n1\tx" in attached


@pytest.fixture
def secrets(project):
    write(project / ".env", "inside secret")
    write(project / "a.md", "plain")
    write(project.parent / "keys/key", "outside secret")
    (project / "new").mkdir()
    (project / "new/notes.md").symlink_to("../../keys/key")
    (project / "new/todo.md").symlink_to("../.env")
    (project / "new/docs").symlink_to("../../keys")
    (project / "new/a.md").symlink_to("../a.md")


@pytest.mark.parametrize("name", ["new/notes.md", "new/todo.md:1", "new/docs/key", "new/docs", "new/docs/.."])
async def test_a_link_brings_in_no_secret_or_outside_file(secrets, start, name):
    talk = await start(permission_mode="default")
    assert await talk.conversation.attach(Submit(f"See @{name}")) == ("", ())
    [warned] = talk.seen(events.Warned)
    assert warned.text.startswith(f"@{name} is not attached. A link leads to")


async def test_a_file_typed_by_its_own_name_is_attached(secrets, start, project):
    (project.parent / "dotfile").symlink_to(write(project.parent / "dotfiles/rc", "own link"))
    talk = await start(permission_mode="default")
    attached, _ = await talk.conversation.attach(Submit("@.env @../keys/key @new/a.md @../dotfile"))
    assert all(text in attached for text in ("inside secret", "outside secret", "plain", "own link"))
    assert talk.seen(events.Warned) == []


@pytest.mark.parametrize("file", ["commands/look.md", "skills/look/SKILL.md"])
@pytest.mark.parametrize("name", [".env", "./.env:1", "../keys/key", "new/todo.md"])
async def test_a_projects_prompt_attaches_no_secret_or_outside_file(secrets, start, project, file, name):
    write(project / ".codewave" / file, f"See @a.md and @{name}, for $ARGUMENTS")
    talk = await start(permission_mode="default")
    expand = talk.conversation.prompt_commands["look"].expand
    attached, _ = await talk.conversation.attach(Submit(expand("me")))
    assert attached == "[Attached: a.md]\n1\tplain" and "@" not in expand("me")
    [warned] = talk.seen(events.Warned)
    assert warned.text.startswith(f"@{name} is not attached. The project's prompt")


async def test_the_persons_own_prompts_and_arguments_attach_what_they_name(secrets, start, project, home):
    write(home / "commands/own.md", "See @.env")
    write(project / ".codewave/commands/look.md", "See @$1")
    conversation = (await start(permission_mode="default")).conversation
    for command, arguments in (("own", ""), ("look", ".env")):
        attached, _ = await conversation.attach(
            Submit(conversation.prompt_commands[command].expand(arguments))
        )
        assert "inside secret" in attached
