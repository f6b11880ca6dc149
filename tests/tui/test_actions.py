"""The slash commands and the keys that lead to them."""

import re
import shutil

import pytest

from codewave.errors import UsageError
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, F1, SHIFT_TAB, TAB, ctrl
from tests.support.waiting import alive, number_in, until
from tests.tui.driven import driven, gated, make_app
from tests.tui.test_themes import DARK


async def test_clear_leaves_tasks_running_and_resume_hears_their_end_once(project, model):
    model.script(
        call("Bash", command=gated("go"), description="Slow build", run_in_background=True), say("Begun.")
    )
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("build the docs")
        await ui.sees("Begun.")
        ui.submit("/clear")
        await ui.sees("1 task runs on", "1 task running", without="Begun.")
        ui.submit("unrelated")
        await ui.sees("Noted.")
        assert "build the docs" not in model.requests[-1].said("user")
        ui.submit("/tasks")
        await ui.sees("Slow build")
        ui.send("a")
        await until(lambda: "Slow build, running" in ui.box.value)
        (project / "go").touch()
        await ui.sees("✓ Completed: Slow build", without="1 task running")
        ui.send(ctrl("c"), "/resume" + ENTER)
        await ui.sees("Resume a conversation", "build the docs")
        ui.send("nothing such")
        await ui.sees("Nothing matches")
        ui.send(ENTER, ctrl("u"), "DOCS" + ENTER)
        await ui.sees("Begun.", "Resumed.")
        ui.submit("well?")
        await until(lambda: "well?" in model.requests[-1].said("user"))
        assert model.requests[-1].said("user").count("<task-notification>") == 1
        ui.submit("/resume nonsense")
        await ui.sees("nonsense", "Begun.", without="› /resume")


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(
    ("start", "modes"),
    [("default", "accept-edits plan auto default"), ("bypass", "default accept-edits plan auto bypass")],
)
async def test_shift_tab_reaches_bypass_only_if_the_app_began_in_it(project, model, start, modes):
    async with driven(project, permission_mode=start) as ui:
        for mode in modes.split():
            ui.send(SHIFT_TAB)
            await ui.sees(f"{mode} · openai:scripted")
            assert ui.agent.options.permission_mode == mode


async def test_the_conversation_can_be_searched_browsed_copied_and_exported(project, model):
    reply = "A needle.\n\n" + "hay\n\n" * 40 + "**End.**"
    model.script(say(reply, usage=(12_000, 300)))
    async with driven(project) as ui:
        ui.submit("hello")
        await ui.sees("End.", "12.3k context", without="A needle.")
        await ui.agent.when_idle()
        ui.submit("/find needle")
        await ui.sees("A needle.")
        ui.send("x")
        await ui.sees("No match")
        ui.send(ESC, ctrl("l"))
        await ui.sees("End.")
        ui.submit("/copy")
        await until(lambda: ui.app.clipboard == reply)
        ui.submit("/export talk.md")
        await ui.sees("Saved the conversation")
        assert reply in (project / "talk.md").read_text()
        (project / "talk.md").write_text("mine")
        ui.submit("/export talk.md")
        await ui.sees("Cannot write")
        assert (project / "talk.md").read_text() == "mine"
        ui.send(TAB)
        await ui.sees("Enter fold")
        ui.send("well")
        await ui.holds("well")


async def test_help_and_the_palette_show_remapped_keys(project, model, home):
    (home / "config.toml").write_text('[keys]\ntasks = "f2"\n')
    async with driven(project, size=(100, 40)) as ui:
        ui.send(F1)
        await until(lambda: any("F2" in line and "/tasks [ID]" in line for line in ui.text.split("\n")))
        ui.send(ESC, ctrl("p"), "show background")
        await ui.sees("F2  /tasks", without="/steer")
        ui.send(ENTER)
        await ui.sees("No background tasks")
    (home / "config.toml").write_text('[keys]\ntask = "f2"\n')
    with pytest.raises(UsageError, match="Did you mean tasks"):
        make_app(project)


async def test_the_prompts_cursor_follows_the_theme(project, model):
    async with driven(project) as ui:
        box = ui.app.composer.box
        dark = box.get_component_rich_style("text-area--cursor").bgcolor
        ui.submit("/theme light")
        await until(lambda: box.get_component_styles("text-area--cursor").rich_style.bgcolor != dark)
        assert box.get_component_rich_style("text-area--cursor").bgcolor != dark


async def test_a_theme_is_previewed_remembered_and_reloaded(project, model, home):
    config, mine = home / "config.toml", home / "themes" / "mine.toml"
    config.write_bytes(b"# Mine\r\n[tasks]\r\ntimeout = 5  # short\r\n")
    colours = "accent foreground surface panel muted success warning error"
    theme = (
        "dark = true\n" + "".join(f'{name} = "#888888"\n' for name in colours.split()) + 'background = "{}"'
    )
    mine.parent.mkdir()
    mine.write_text(theme.format("#000011"))
    async with driven(project) as ui:
        ui.submit("/theme")
        await ui.sees("high-contrast", "mine")
        ui.send(DOWN)
        await until(lambda: ui.app.theme == "high-contrast")
        ui.send(ESC)
        await until(lambda: ui.app.theme == "dark")
        ui.submit("/theme")
        await ui.sees("Type to search")
        ui.submit("mine")
        await until(lambda: "mine" in config.read_text())
        mine.write_text(theme.format("#000022"))
        await until(lambda: ui.app.screen.styles.background.hex == "#000022")
        mine.write_text(theme.format("blue"))
        await ui.sees("mine.toml", "background")
    saved = config.read_bytes()
    assert b"# Mine\r\n" in saved and b"timeout = 5  # short\r\n" in saved
    assert saved.count(b"\n") == saved.count(b"\r\n")
    mine.write_text(theme.format("#000022"))
    assert make_app(project).theme == "mine"


async def test_a_saved_workflow_starts_without_a_model(project):
    folder = project / ".codewave" / "workflows"
    folder.mkdir(parents=True)
    (folder / "check.toml").write_text('description = "Check all"\n[[steps]]\nid = "a"\nrun = "touch ran"\n')
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("/workflow")
        await ui.sees("Start a workflow", "check")
        ui.send(ENTER)
        await ui.sees("✓ Completed: Check all")
        assert (project / "ran").exists()


@pytest.mark.parametrize("on_exit", ["stop", "keep"])
async def test_on_exit_answers_the_quit_dialog_in_advance(project, model, on_exit):
    model.script(call("Bash", command=f"echo $$ > pid; {gated('go')}", run_in_background=True))
    try:
        async with driven(project, permission_mode="bypass", tasks={"on_exit": on_exit}) as ui:
            ui.submit("run")
            pid = await until(lambda: number_in(project / "pid"))
            ui.send(ctrl("q"))
            await until(lambda: ui.app.return_code == 0)
        assert alive(pid) == (on_exit == "keep")
    finally:
        (project / "go").touch()
    await until(lambda: not alive(pid))


async def test_a_theme_reloads_behind_a_link_and_in_a_folder_made_anew(project, model, home, tmp_path):
    async def save(path, colour):
        path.parent.mkdir(exist_ok=True)
        path.write_text(re.sub("(?m)^background = .*", f'background = "{colour}"', DARK))
        await until(lambda: ui.app.screen.styles.background.hex == colour)

    link, target = home / "themes" / "mine.toml", tmp_path / "dotfiles" / "any.toml"
    for path in (link, target):
        path.parent.mkdir()
    target.write_text(DARK)
    link.symlink_to(target)
    async with driven(project, theme="mine") as ui:
        for colour in ("#000011", "#000022"):
            await save(target, colour)
        shutil.rmtree(link.parent)
        for colour in ("#000033", "#000044"):
            await save(link, colour)
