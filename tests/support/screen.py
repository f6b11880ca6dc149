"""Reads a screen as a person does. Where a line breaks can depend on the temporary path's length."""

import re

_TOAST_EDGE = "▌"
# A row's end, and the next row's margin, with any frame or bar that stands in them.
_BREAK = r"[ │▐]*+\n[ │]*+"


def shows(screen, text):
    """Whether all of the text is on the screen, in one row or wrapped over several."""
    if text in screen:
        return True
    wrapped = "".join(
        f"(?:{_BREAK}| )" if sign == " " else f"(?:{_BREAK})?{re.escape(sign)}" for sign in text[1:]
    )
    toasts = "\n".join(row.partition(_TOAST_EDGE)[2] for row in screen.split("\n"))
    return any(re.search(re.escape(text[0]) + wrapped, flow) for flow in (screen, toasts))
