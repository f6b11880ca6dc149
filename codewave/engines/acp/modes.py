"""Chooses among an outside agent's modes, which it offers as `modes`, as config options, or as both."""

from collections.abc import Iterator, Sequence

from acp import schema

from codewave.base.values import dataclass

# In these an agent asks, which lets our rules decide. Codex's `read-only` asks before each change.
_ASKING = ("default", "read-only")
_PLANNING = ("plan", "read-only")


@dataclass
class Selector:
    """`option` is the id of its config option. Without one, it is set by `session/set_mode`."""

    option: str | None
    values: list[str]
    current: str

    def __post_init__(self) -> None:
        self.usual = next((value for value in _ASKING if value in self.values), self.current)
        self.planning = next((value for value in _PLANNING if value in self.values), "")


class Modes:
    def __init__(self) -> None:
        self._selectors: list[Selector] = []

    def offer(self, session: schema.NewSessionResponse) -> None:
        if modes := session.modes:
            ids = [mode.id for mode in modes.available_modes]
            self._selectors.append(Selector(None, ids, modes.current_mode_id))
        kinds = ("collaboration_mode",) if modes else ("mode", "collaboration_mode")
        for option in session.config_options or ():
            if (
                isinstance(option, schema.SessionConfigOptionSelect)
                and (option.category or option.id) in kinds
            ):
                self._selectors.append(Selector(option.id, list(_values(option)), option.current_value))

    @property
    def can_plan(self) -> bool:
        return any(selector.planning for selector in self._selectors)

    def changes(self, planning: bool) -> list[tuple[Selector, str]]:
        wanted = ((each, (planning and each.planning) or each.usual) for each in self._selectors)
        return [(selector, value) for selector, value in wanted if value != selector.current]

    def hear_mode(self, mode: str) -> None:
        for selector in self._selectors[:1]:
            selector.current = mode

    def hear_options(self, options: Sequence[object]) -> None:
        for option in options:
            if isinstance(option, schema.SessionConfigOptionSelect):
                for selector in self._selectors:
                    if selector.option == option.id or (not selector.option and option.category == "mode"):
                        selector.current = option.current_value


def _values(option: schema.SessionConfigOptionSelect) -> Iterator[str]:
    for entry in option.options:
        for each in entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]:
            yield each.value
