"""Reads a screen as a person does. Where a line breaks can depend on the temporary path's length."""

import re

_TOAST_EDGE = "▌"
# A row's end, and the next row's margin, with any frame or bar that stands in them.
_BREAK = r"[ │▐]*+\n[ │]*+"
_FILLING = re.compile(r"[ │▐\n]+")


def shows(screen, text):
    """Whether all of the text is on the screen, in one row or wrapped over several."""
    if text in screen:
        return True
    if _FILLING.sub("", text) not in _FILLING.sub("", f"{screen}{_toasts(screen)}"):
        return False  # as nearly always while a test waits, and compiling the pattern is slow
    wrapped = "".join(
        f"(?:{_BREAK}| )" if sign == " " else f"(?:{_BREAK})?{re.escape(sign)}" for sign in text[1:]
    )
    return any(re.search(re.escape(text[0]) + wrapped, flow) for flow in (screen, _toasts(screen)))


def _toasts(screen):
    return "\n".join(row.partition(_TOAST_EDGE)[2] for row in screen.split("\n"))
