"""Which grammar a file has, and the theme's colours for its parts."""

from pathlib import Path

from rich.style import Style
from textual.theme import Theme
from textual.widgets.text_area import TextAreaTheme

from codewave.tui.chat.ink import theme_style

_SUFFIXES = {
    "bash": "sh bash",
    "css": "css tcss",
    "go": "go",
    "html": "html htm",
    "java": "java",
    "javascript": "js mjs cjs jsx",
    "json": "json",
    "markdown": "md markdown",
    "python": "py pyi",
    "rust": "rs",
    "sql": "sql",
    "toml": "toml",
    "xml": "xml svg",
    "yaml": "yaml yml",
}
_CAPTURES = {
    "muted": "comment",
    "primary": "keyword keyword.function keyword.return keyword.operator conditional repeat exception include"
    " tag heading link.uri json.label yaml.field toml.type css.property",
    "accent": "function method class type type.class",
    "success": "string string.documentation inline_code",
    "warning": "number float boolean constant.builtin json.null toml.datetime",
}


def grammar_of(path: Path) -> str | None:
    return next((name for name, suffixes in _SUFFIXES.items() if path.suffix[1:] in suffixes.split()), None)


def lexer_name_of(path: Path) -> str:
    """For a file without a grammar. Blocks."""
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(path.name)
    return lexer.aliases[0] if lexer and lexer.aliases else ""


def syntax_theme(theme: Theme) -> TextAreaTheme:
    """Its styles go by a grammar's captures, and by the names that a `Highlighter` gives."""
    variables = theme.to_color_system().generate() | {"muted": theme.variables["text-muted"]}
    styles = {
        capture: theme_style(variables, colour)
        for colour, captures in _CAPTURES.items()
        for capture in (colour, *captures.split())
    }
    line = Style(bgcolor=theme_style(variables, "surface").color)
    return TextAreaTheme("app", cursor_line_style=line, syntax_styles=styles | {"bold": Style(bold=True)})
