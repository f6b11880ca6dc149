"""One `Model` for each name in use, so that agents share its connections."""

import asyncio

from codewave.config import Settings
from codewave.errors import ModelError
from codewave.llm.choice import choose_model, secret_variables
from codewave.llm.model import Model

NO_MODEL = (
    "No model is set.",
    "Set CODEWAVE_MODEL or --model to provider:name, such as anthropic:claude-sonnet-4-5 or openai:gpt-5.",
)


class ModelPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._models: dict[str, Model] = {}

    def get(self, spec: str | None) -> Model:
        """Raises a CodeWaveError that says how to set a model, or what is wrong with this one."""
        if spec is None:
            raise ModelError(*NO_MODEL)
        if spec not in self._models:
            self._models[spec] = Model(choose_model(spec, self._settings))
        return self._models[spec]

    def secret_variables(self) -> set[str]:
        """The environment variables that hold a key in use."""
        in_use = (name for model in self._models.values() for name in secret_variables(model.choice))
        return {"CODEWAVE_API_KEY", *in_use}

    async def close(self) -> None:
        await asyncio.gather(*(model.close() for model in self._models.values()))
