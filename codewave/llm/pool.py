"""One `Model` for each name in use, so that agents share its connections."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from codewave.config import Effort, Settings
from codewave.errors import NO_MODEL, ModelError
from codewave.llm.choice import choose_model, secret_variables
from codewave.llm.model import Model


class ModelPool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.other_secrets: Callable[[], set[str]] = set
        self._current: dict[str, Model] = {}
        self._models: list[Model] = []
        self._effort: dict[str, Any] = {}

    def get(self, spec: str | None) -> Model:
        """Raises a CodeWaveError that says how to set a model, or what is wrong with this one."""
        if spec is None:
            raise ModelError(*NO_MODEL)
        if spec not in self._current:
            self._current[spec] = Model(replace(choose_model(spec, self.settings), **self._effort))
            self._models.append(self._current[spec])
        return self._current[spec]

    def change_settings(self, settings: Settings) -> None:
        """Models are made anew. The earlier ones finish their replies, and their keys stay secret."""
        self.settings = settings
        self._current.clear()

    @property
    def effort(self) -> Effort | None:
        effort: Effort | None = self._effort.get("effort", self.settings.effort)
        return effort

    def set_effort(self, effort: Effort | None) -> None:
        self._effort = {"effort": effort}
        for model in self._models:
            model.choice = replace(model.choice, effort=effort)

    def secrets(self) -> set[str]:
        keys = {model.choice.secret for model in self._models if model.choice.secret}
        return keys.union(self.other_secrets(), *(agent.secrets for agent in self.settings.agents.values()))

    def secret_variables(self) -> set[str]:
        """The environment variables that hold a key in use."""
        in_use = (name for model in self._models for name in secret_variables(model.choice))
        return {"CODEWAVE_API_KEY", *in_use}

    async def close(self) -> None:
        await asyncio.gather(*(model.close() for model in self._models))
