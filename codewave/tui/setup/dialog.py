"""The set-up: choose a source, list its models, try one, and save it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from codewave.base.concurrency import despite_cancel
from codewave.config import Folders, Settings
from codewave.errors import CodeWaveError, UsageError
from codewave.llm.choice import PROVIDERS
from codewave.llm.menu import chat_models
from codewave.llm.trial import try_model
from codewave.project.known_agents import KnownAgent
from codewave.tui.setup.offers import ModelOffer, ModelOffers, is_installed, server_at
from codewave.tui.setup.pages import Page, PagedDialog, Row

_TITLES = {"openai": "OpenAI", "openrouter": "OpenRouter", "deepseek": "DeepSeek"}
_WELCOME = "Choose a model. Nothing is contacted until you do."
_OR_TYPE = "\nOr just type: ! runs a command, and / opens CodeWave's own."


class SetupDialog(PagedDialog):
    """Answers with the model that it saved, such as `openai:NAME` or `acp:NAME`."""

    def __init__(self, folders: Folders, settings: Settings, has_prompt: bool = True) -> None:
        super().__init__("Set up a model", has_prompt)
        self._sources = ModelOffers(folders, settings)
        self._agents = settings.agents

    def first_page(self) -> Page:
        agents = [
            Row(name, partial(self._save_agent, name), "an outside agent in your settings")
            for name in self._agents
        ]
        another = Row("An outside agent…", self._ask_command, "any program that speaks ACP")
        found = [self._agent_row(agent) for agent in self._sources.agents_on_path()]
        ready, others = self._model_rows()
        return Page(_WELCOME + _OR_TYPE * self.has_prompt, [*ready, *agents, *found, *others, another])

    def _agent_row(self, agent: KnownAgent) -> Row:
        note = "installed; uses its own login" if is_installed(agent) else "installed; needs an adapter"
        return Row(agent.title, partial(self._use_agent, agent), note)

    def _use_agent(self, agent: KnownAgent) -> None:
        if is_installed(agent):
            self._save_agent(self._sources.free_name(agent.name), list(agent.command))
            return
        text = (
            f"{agent.title} works here, with its own login, through an adapter.\n"
            f"Install that in another terminal:\n\n  npm install -g {agent.package}"
        )
        rows = [
            Row("Look again", partial(self._look_again, agent)),
            Row("Start over", self.action_start_over),
        ]
        self.show(Page(text, rows))

    def _look_again(self, agent: KnownAgent) -> None:
        if not is_installed(agent):
            raise UsageError(f"{agent.command[0]} is not on PATH yet.")
        self._use_agent(agent)

    def _model_rows(self) -> tuple[list[Row], list[Row]]:
        """Those that are ready for use, and the others."""
        if url := self._sources.fixed_url:
            return [
                Row(
                    "The server in your settings", partial(self._list_models, ModelOffer(provider, url)), wire
                )
                for provider, wire in (("openai", "Chat Completions"), ("anthropic", "Anthropic Messages"))
            ], []
        ready, others = [], []
        for name, provider in PROVIDERS.items():
            source, title = ModelOffer(name), _title(name)
            if not provider.key_variables:
                others.append(Row(title, partial(self._list_models, source), "on this machine"))
            elif self._sources.has_key(source):
                note = f"uses {self._sources.outranking_key(source) or 'your saved key'}"
                ready.append(Row(title, partial(self._list_models, source), note))
            else:
                others.append(Row(title, partial(self._ask_key, source), "paste a key"))
        server = Row("A local or other server…", self._ask_address, "llama.cpp, LM Studio, vLLM")
        return ready, [*others, server]

    def _ask_key(self, source: ModelOffer) -> None:
        whose = "the server's" if source.base_url else f"your {_title(source.provider)}"
        text = f"Paste {whose} API key. It is saved in a file that only you can read."
        self.show(Page(text, (), lambda key: self._list_models(replace(source, key=key)), "API key", True))

    def _ask_address(self) -> None:
        text = "Type the server's address. Usual ports: llama.cpp 8080, LM Studio 1234, vLLM 8000."
        self.show(
            Page(text, (), lambda typed: self._list_models(server_at(typed)), "http://localhost:8080/v1")
        )

    def _ask_command(self) -> None:
        def use(line: str) -> None:
            self._save_agent(*self._sources.new_agent(line))

        text = "Type the command that starts the agent in its Agent Client Protocol mode."
        self.show(Page(text, (), use, "such as: opencode acp", for_prompt="!"))

    def _ask_name(self, source: ModelOffer, names: list[str]) -> None:
        rows = [Row(name, partial(self._try, source, names, name)) for name in names]
        text = "Choose a model. One short request tries it." if names else "No models are listed. Name one."
        hint = "Type to search" if names else "The model's name"
        self.show(Page(text, rows, partial(self._try, source, names), hint))

    def _list_models(self, source: ModelOffer) -> None:
        choice = self._sources.choice(source)

        async def work() -> None:
            self._ask_name(source, await chat_models(choice))

        remedies = [
            Row("Try again", partial(self._list_models, source)),
            *self._key_row(source),
            Row("Type a model's name…", partial(self._ask_name, source, [])),
        ]
        self._attempt(f"Asking {choice.host} for its models…", work, remedies)

    def _try(self, source: ModelOffer, names: list[str], name: str) -> None:
        choice = self._sources.choice(source, name)

        async def work() -> None:
            await try_model(choice)
            await self._save(partial(self._sources.save_model, source, name))

        remedies = [
            Row("Choose another model…", partial(self._ask_name, source, names)),
            Row("Try again", partial(self._try, source, names, name)),
            *self._key_row(source),
        ]
        self._attempt(f"Trying {choice.label}…", work, remedies)

    def _key_row(self, source: ModelOffer) -> list[Row]:
        outranked = self._sources.outranking_key(source)
        return [] if outranked else [Row("Paste a key…", partial(self._ask_key, source))]

    def _save_agent(self, name: str, command: list[str] | None = None) -> None:
        self._attempt("Saving…", partial(self._save, partial(self._sources.save_agent, name, command)), [])

    async def _save(self, save: Callable[[], str]) -> None:
        self.answer(await despite_cancel(asyncio.to_thread(save)))

    def _attempt(self, doing: str, work: Callable[[], Awaitable[None]], remedies: list[Row]) -> None:
        async def reported() -> None:
            try:
                await work()
            except CodeWaveError as error:
                rows = [*remedies, Row("Start over", self.action_start_over)]
                self.show(Page("That did not work.", rows, problem=str(error)))

        self.show(Page(doing))
        self.run_worker(reported(), exclusive=True)


def _title(provider: str) -> str:
    return _TITLES.get(provider, provider.capitalize())
