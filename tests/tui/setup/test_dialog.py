"""The set-up over the real app. Only servers that a test started are ever chosen."""

import threading
from contextlib import asynccontextmanager

import pytest
from textual.app import App

from codewave.config import Folders, Settings
from codewave.llm.choice import choose_model
from codewave.project.layers import load_settings
from codewave.tui.setup import pages
from codewave.tui.setup.dialog import SetupDialog
from codewave.tui.setup.offers import ModelOffer, ModelOffers, server_at
from codewave.tui.themes import load_themes
from tests.support.definitions import write
from tests.support.model_server import ModelServer, fail, say
from tests.support.terminal import DOWN, ENTER, ESC, SHIFT_TAB, UP, Terminal, pasted
from tests.support.waiting import until
from tests.tui.driven import Driven, make_app

ARMED = "Enter choose"
SERVER, AGENT = UP + UP + ENTER, UP + ENTER
KEY = "sk-pasted-0123456789"


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """Puts programs on a PATH that is otherwise empty, since this machine may have agents."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return lambda *names: [(folder / name).symlink_to("/bin/false") for name in names]


@pytest.fixture
def server(monkeypatch):
    """It also stands in for Anthropic and OpenAI."""
    monkeypatch.setattr(pages, "REACTION_SECONDS", 0.01)
    with ModelServer() as server:
        server.names = ["large", "text-embedding-3", "small"]
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@asynccontextmanager
async def setup(project, armed=True):
    app = make_app(project)
    async with app.run_test(size=(80, 24)):
        ui = Driven(app)
        ui.answers = []
        await app.keyboard.close_dialogs()
        await app.push_screen(SetupDialog(app.opener.folders, app.opener.settings), ui.answers.append)
        await ui.sees(ARMED if armed else "Esc skip")
        yield ui


def saved_choice(project):
    settings, _ = load_settings(Folders.of(project), {})
    return choose_model(settings.model, settings)


async def test_a_pasted_key_is_hidden_tried_and_then_saved(project, home, server):
    async with setup(project) as ui:
        ui.send(ENTER, pasted(f" {KEY}\n"))
        await ui.sees("•" * len(KEY), without=KEY)
        ui.send(ENTER)
        await ui.sees("large", "small", without="embedding")
        assert server.requests == [] and not (home / "keys.json").exists()
        ui.send("sm" + ENTER)
        assert await until(lambda: ui.answers) == ["anthropic:small"]
    [request] = server.requests
    assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))
    assert saved_choice(project).api_key == KEY
    assert (home / "config.toml").read_text() == 'model = "anthropic:small"\n'


async def test_a_local_server_gets_no_other_providers_key_and_a_failure_saves_nothing(
    project, home, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script(fail(404, "no such model [b]"))
    async with setup(project) as ui:
        ui.send(SERVER + "a b:1" + ENTER)
        await ui.sees("not a web address")
        ui.send(SHIFT_TAB, SERVER + f"127.0.0.1:{server.server_port}" + ENTER)
        await ui.sees("large")
        ui.send("unlisted" + ENTER)
        await ui.sees("no model named unlisted", "[b]")
        assert not (home / "config.toml").exists()
        ui.send(ENTER, DOWN + ENTER)
        assert await until(lambda: ui.answers) == ["openai:small"]
    assert KEY not in str([request.headers for request in server.requests])
    assert (saved_choice(project).base_url, saved_choice(project).api_key) == (server.url, "none")


async def test_esc_during_the_trial_hangs_up_and_saves_nothing(project, home, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.script(say("OK").held(threading.Event()))
    async with setup(project) as ui:
        ui.send(ENTER)
        await ui.sees("large")
        ui.send(ENTER)
        await until(lambda: server.requests)
        ui.send(ESC)
        assert await until(lambda: ui.answers) == [None]
        await until(server.requests[0].hung_up.is_set)
    assert not (home / "config.toml").exists()


async def test_an_outside_agent_is_saved_by_its_command(project, server):
    async with setup(project) as ui:
        ui.send(AGENT + "no-such-agent" + ENTER)
        await ui.sees("There is no program no-such-agent")
        ui.send(SHIFT_TAB, AGENT + "/bin/cat 'a b'" + ENTER)
        assert await until(lambda: ui.answers) == ["acp:cat"]
    assert load_settings(Folders.of(project), {})[0].agents["cat"].command == ("/bin/cat", "a b")


async def test_an_agent_on_the_path_is_offered_once(project, server, install):
    install("gemini", "opencode")
    async with setup(project) as ui:
        await ui.sees("Gemini CLI", "OpenCode", "uses its own login", without="Codex")
        ui.send(ENTER)
        assert await until(lambda: ui.answers) == ["acp:gemini"]
    settings, _ = load_settings(Folders.of(project), {})
    assert (settings.model, settings.agents["gemini"].command) == ("acp:gemini", ("gemini", "--acp"))
    assert [agent.name for agent in ModelOffers(Folders.of(project), settings).agents_on_path()] == [
        "opencode"
    ]


async def test_an_agent_without_its_adapter_says_how_to_get_it(project, server, install):
    install("claude")
    async with setup(project) as ui:
        ui.send(ENTER, ENTER)
        await ui.sees("npm install -g @agentclientprotocol/claude-agent-acp", "not on PATH yet")
        install("claude-agent-acp")
        ui.send(ENTER)
        assert await until(lambda: ui.answers) == ["acp:claude"]


def test_an_editors_login_is_the_set_up_by_itself(project, server):
    with Terminal("acp", "--setup", cwd=project) as terminal:
        terminal.sees(ARMED)
        terminal.send(ESC)
        assert terminal.exit_code() == 1
    with Terminal("acp", "--setup", cwd=project) as terminal:
        terminal.sees(ARMED)
        terminal.send(f"x{ENTER}/{KEY}{ENTER}")
        terminal.sees("large")
        terminal.send(ENTER)
        assert terminal.exit_code() == 0 and terminal.restored
    assert (saved_choice(project).label, saved_choice(project).api_key) == ("anthropic:large", f"/{KEY}")


@pytest.mark.parametrize(
    ("keys", "text"),
    [(ENTER + "!echo hi", "!echo hi"), ("/tasks", "/tasks"), ("你好", "你好"), (pasted("a\nb"), "a\nb")],
)
async def test_typing_reaches_the_prompt_and_an_early_enter_chooses_nothing(
    project, server, monkeypatch, keys, text
):
    monkeypatch.setattr(pages, "REACTION_SECONDS", 600)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    async with setup(project, armed=False) as ui:
        dialog = ui.app.screen
        dialog.run_worker = lambda *_, **__: pytest.fail("a source was chosen")
        ui.send(keys)
        await ui.holds(text)
        assert await until(lambda: ui.answers) == [None]


def test_a_key_in_the_file_never_follows_to_a_new_address(project, home):
    write(
        home / "config.toml",
        f'model = "openai:a" # mine\nbase_url = "http://old.invalid"\napi_key = "{KEY}"\n',
    )
    folders = Folders.of(project)

    def sources():
        return ModelOffers(folders, load_settings(folders, {})[0])

    assert not sources().has_key(ModelOffer("deepseek"))
    sources().save_model(ModelOffer("deepseek", key="new"), "b")
    assert (home / "config.toml").read_text() == 'model = "deepseek:b" # mine\n'
    assert saved_choice(project).api_key == "new"
    assert sources().choice(server_at("http://old.invalid")).api_key == KEY


def test_what_variables_fix_is_tried_and_not_copied_into_the_file(project, home, monkeypatch):
    monkeypatch.setenv("CODEWAVE_BASE_URL", "http://fixed.invalid")
    monkeypatch.setenv("CODEWAVE_API_KEY", KEY)
    sources = ModelOffers(Folders.of(project), load_settings(Folders.of(project), {})[0])
    source = ModelOffer("openai", sources.fixed_url)
    sources.save_model(source, "a")
    assert sources.choice(source, "a") == saved_choice(project)
    assert (home / "config.toml").read_text() == 'model = "openai:a"\n'


@pytest.mark.parametrize("page", ["sources", "models", "agents", "adapter"])
def test_setup(snap_compare, project, home, server, monkeypatch, install, page):
    if page in ("agents", "adapter"):
        install("claude", "codex-acp", "gemini", "opencode")
    else:
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    ui = Driven(app := App())
    app.register_theme(next(theme for theme in load_themes(home)[0] if theme.name == "dark"))
    app.theme = "dark"

    async def prepare(pilot):
        await app.push_screen(SetupDialog(Folders.of(project), Settings()))
        await ui.sees(ARMED)
        if next_page := {"models": "large", "adapter": "npm install"}.get(page):
            ui.send(ENTER)
            await ui.sees(next_page)

    assert snap_compare(app, terminal_size=(80, 24), run_before=prepare)
