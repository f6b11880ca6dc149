import codecs
from pathlib import Path

import pytest
from rich.color import ColorSystem
from textual.app import App
from textual.color import Color

from codewave.tui.themes import load_themes, match_log_colours
from tests.support.waiting import until

DARK = (Path(__file__).parents[2] / "themes" / "dark.toml").read_text()


@pytest.fixture
def own(home):
    (home / "themes").mkdir()
    return home / "themes"


def by_name(home):
    themes, problems = load_themes(home)
    return {theme.name: theme for theme in themes}, problems


def contrast(first, second):
    """The ratio that WCAG 2 defines."""

    def luminance(colour):
        red, green, blue = (
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in Color.parse(colour).normalized
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    darker, lighter = sorted(map(luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def test_built_in_themes_load_without_a_folder_of_ones_own(home):
    themes, problems = by_name(home)
    assert {name: theme.dark for name, theme in themes.items()} == {
        "dark": True,
        "high-contrast": True,
        "light": False,
    }
    assert problems == []


@pytest.mark.parametrize(("name", "least"), [("dark", 4.5), ("light", 4.5), ("high-contrast", 7)])
def test_every_text_colour_is_readable_on_every_ground(home, name, least):
    theme = by_name(home)[0][name]
    colours = theme.to_color_system().generate() | theme.variables
    for text in ("text", "text-muted", "text-accent", "text-success", "text-warning", "text-error"):
        for ground in ("background", "surface", "panel"):
            assert contrast(colours[text], colours[ground]) >= least, (text, ground)


def test_own_themes_add_to_and_replace_built_ins(home, own):
    changed = DARK.replace("#6cb6ff", "#f0f")
    (own / "dark.toml").write_text(changed)
    (own / "plum.toml").write_bytes(codecs.BOM_UTF8 + changed.replace("\n", "\r\n").encode())
    (own / ".#plum.toml").symlink_to("an editor's lock")
    themes, problems = by_name(home)
    assert (themes["dark"].accent, themes["plum"].accent, problems) == ("#f0f", "#f0f", [])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (DARK.replace("#6cb6ff", "bleu"), "accent is wrong: 'bleu' is not a colour"),
        (DARK.replace("accent", "acent"), "unknown key acent. Did you mean accent?"),
        (DARK.replace("dark = true", ""), "dark is wrong: Field required"),
        ("accent = #fff", "not valid TOML"),
    ],
    ids=["colour", "key", "missing", "syntax"],
)
def test_a_bad_theme_names_its_file_and_field_and_spares_the_built_in(home, own, content, complaint):
    (own / "dark.toml").write_text(content)
    themes, [problem] = by_name(home)
    assert str(own / "dark.toml") in problem
    assert complaint in problem
    assert themes["dark"].accent == "#6cb6ff"


async def test_a_logs_red_is_the_error_colour_of_whichever_theme_is_on(home):
    app, themes = App(), by_name(home)[0]
    async with app.run_test():
        match_log_colours(app)
        for name in ("light", "dark"):
            app.register_theme(themes[name])
            app.theme = name
            await until(lambda name=name: app.ansi_theme.ansi_colors[1].hex == themes[name].error)


def test_grounds_stay_grey_in_a_terminal_of_256_colours(home):
    for theme in by_name(home)[0].values():
        for ground in (theme.background, theme.surface, theme.panel):
            shown = Color.parse(ground).rich_color.downgrade(ColorSystem.EIGHT_BIT).get_truecolor()
            assert len(set(shown)) == 1, (theme.name, ground)
