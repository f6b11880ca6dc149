"""Keeps Textual from importing its command palette, which is switched off and brings a dozen widgets."""

from codewave.base.stand_in import stand_in_for

_IMPORTED_BY_APP_AND_THEME = (
    *("CommandListItem", "CommandPalette", "Provider", "SimpleProvider"),
    *("DiscoveryHit", "Hit", "Hits"),
)


def leave_out_palette() -> None:
    stand_in_for("textual.command", **{name: type(name, (), {}) for name in _IMPORTED_BY_APP_AND_THEME})
