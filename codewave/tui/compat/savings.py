"""Spares the pinned Textual work that changes nothing on screen, on import."""

from collections.abc import Callable

from textual import events, strip
from textual._compositor import Compositor
from textual.css.model import RuleSet
from textual.geometry import Region
from textual.screen import Screen

_KEPT_BY_A_LINE = 4


class _LineCache(dict[object, object]):
    """Each drawn line makes seven caches and uses one or two, so making one must run no Python."""

    __slots__ = ()
    __init__ = object.__init__

    def __setitem__(self, key: object, value: object) -> None:
        if len(self) >= _KEPT_BY_A_LINE:
            del self[next(iter(self))]
        super().__setitem__(key, value)


_resume = Screen._on_screen_resume


def _resume_as_styled(screen: Screen[object], event: events.ScreenResume) -> None:
    """A new screen's widgets were each styled as they were mounted, a moment ago."""
    event.refresh_styles &= screen.stack_updates > 0
    _resume(screen, event)


def _draw_what_shows(
    compositor: Compositor, crop: Region, is_wanted: Callable[[int], bool]
) -> list[dict[int, strip.Strip | None]]:
    """Each row's pieces, by the column where they begin.

    Textual draws all of every widget for each frame, also the rows that are unchanged or covered.
    """
    edges = compositor.cuts
    pieces: list[dict[int, strip.Strip | None]] = [dict.fromkeys(row[:-1]) for row in edges]
    wanted = set(filter(is_wanted, crop.line_range))
    for widget, (whole, clip) in compositor.visible_widgets.items():  # front first
        left, top, right, bottom = whole.intersection(clip).corners
        rows = [
            y
            for y in wanted.intersection(range(top, bottom))
            if any(piece is None and left <= x < right for x, piece in pieces[y].items())
        ]
        if not rows or not crop.overlaps(clip):
            continue
        top = min(rows)
        lines = widget.render_lines(Region.from_corners(left, top, right, max(rows) + 1) - whole.offset)
        for y in rows:
            own = [x for x in edges[y] if left <= x <= right]
            for x, piece in zip(own, lines[y - top].divide([x - left for x in own[1:]]), strict=False):
                if pieces[y][x] is None:
                    pieces[y][x] = piece
    return pieces


Compositor._render_chops = _draw_what_shows  # type: ignore[assignment,method-assign]
strip.FIFOCache = _LineCache  # type: ignore[attr-defined]
Screen._on_screen_resume = _resume_as_styled  # type: ignore[assignment,method-assign]
# Styling one widget hashes every rule, and Textual does the same in Python.
RuleSet.__hash__ = object.__hash__  # type: ignore[method-assign]
