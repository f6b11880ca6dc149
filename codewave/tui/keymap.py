"""Which key runs which action: the defaults, with the person's `[keys]` table laid over them."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from textual.binding import Binding, BindingType
from textual.keys import Keys

from codewave.errors import UsageError

_NAMED_KEYS = {key.value for key in Keys if "+" not in key.value and not key.value.startswith("<")}
_LABELS = {"escape": "Esc", "pageup": "PageUp", "pagedown": "PageDown"}
_NAMES = {"esc": "escape", "return": "enter"}
# Terminals send Ctrl-Space as the byte of Ctrl-@.
_SENT_AS = {"ctrl+@": "ctrl+space"}
# Terminals send these as the same byte as another key.
_TWINS = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+h": "backspace"}


class Keymap:
    def __init__(
        self,
        defaults: Mapping[str, Sequence[str]],
        chosen: Mapping[str, str | Sequence[str]],
        of_editor: Collection[str] = (),
    ) -> None:
        """An action `of_editor` may share a key with another, and wins it in the editor."""
        self._actions: dict[tuple[str, bool], str] = {}
        for action, keys in chosen.items():
            if action not in defaults:
                nearest = difflib.get_close_matches(action, defaults, 1, 0)[0]
                raise UsageError(f"The settings: keys.{action} is not an action.", f"Did you mean {nearest}?")
            for key in (_checked(key, action) for key in ([keys] if isinstance(keys, str) else keys)):
                if (owner := self._actions.setdefault((key, action in of_editor), action)) != action:
                    raise UsageError(
                        f"The settings give {key} to both keys.{owner} and keys.{action}.", "Change one."
                    )
        for action, keys in defaults.items():
            for key in () if action in chosen else keys:
                self._actions.setdefault((key, action in of_editor), action)
        if "submit" in defaults and not self.labels("submit"):
            raise UsageError("The settings leave no key that sends a prompt.", "Give keys.submit one.")

    def __contains__(self, key: object) -> bool:
        return any(key == bound for bound, _ in self._actions)

    def action(self, key: str, in_editor: bool = False) -> str | None:
        key = _SENT_AS.get(key, key)
        return self._actions.get((key, in_editor)) or self._actions.get((key, False))

    def labels(self, action: str) -> list[str]:
        """The action's keys as people write them, such as Ctrl-B."""
        keys = (key for (key, _), owner in self._actions.items() if owner == action)
        return ["-".join(_LABELS.get(part, part.capitalize()) for part in key.split("+")) for key in keys]

    def label(self, action: str) -> str:
        """The action's first key, else its slash command."""
        return next(iter(self.labels(action)), f"/{action}")


def in_typed_order(bindings: Iterable[BindingType]) -> list[BindingType]:
    """An ordinary binding runs only after its key has bubbled up, so later letters would overtake it."""
    return [replace(binding, priority=True) for binding in Binding.make_bindings(bindings)]


def _checked(written: str, action: str) -> str:
    *modifiers, name = re.split(r"\s*[+-]\s*", written.strip().lower())
    name = _NAMES.get(name, name)
    key = "+".join([*sorted(modifiers), name])
    usable = set(modifiers) - {"shift"} if re.fullmatch("[a-z0-9]|space", name) else name in _NAMED_KEYS
    if not set(modifiers) <= {"alt", "ctrl", "shift", "super"} or not usable:
        raise UsageError(
            f"The settings: keys.{action} names {written!r}, which is not a key that an action can have.",
            'Write it like "ctrl+x", "alt+x" or "f2".',
        )
    if key in _TWINS:
        raise UsageError(
            f"The settings: keys.{action} names {key}, which terminals send as {_TWINS[key]}.",
            "Choose another.",
        )
    return key
