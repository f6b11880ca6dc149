"""Judges a command line by each thing that it runs and each file that it redirects."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.files.disk import real
from codewave.files.secrets import has_secret_name
from codewave.permissions.actions import RunCommand
from codewave.permissions.git_reading import is_embedded, moved
from codewave.permissions.indirect import changed_by, guesses, words_run_by
from codewave.permissions.losses import loss
from codewave.permissions.paths import PathJudge, denied_by
from codewave.permissions.proposals import wildcard_rule
from codewave.permissions.reach import STREAM, Reach, names_in
from codewave.permissions.readonly import READERS, reader_for
from codewave.permissions.rules import CommandRule, PathRule, Rule, naming, rule_for_command
from codewave.permissions.shell import Redirect, Run, parse
from codewave.permissions.verdict import ALLOW, Verdict, strictest
from codewave.permissions.words import Word
from codewave.permissions.wrappers import Words, unwrap

_MAX_NESTING = 8
_MAX_FOLDERS = 16
_MAX_INNER_WORDS = 50
_ASSIGNMENT = lazy_pattern(r"[A-Za-z_]\w*\+?=")
# Other variables can change what a program is or loads, also for later commands.
_HARMLESS_ASSIGNMENT = lazy_pattern(
    r"(?:[a-z][a-z0-9]*|LANG|LC_[A-Z]+|TZ|CI|TERM|COLUMNS|NO_COLOR|FORCE_COLOR|NODE_ENV"
    r"|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|RUST_BACKTRACE|RUST_LOG)="
)
_RUNS_ITS_INPUT = lazy_pattern(r"(?:.*[/ ])?(?:python[\d.]*|node|ruby|perl|php)(?: -(?: .*)?)?")
_GIT_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_SPELLED_IN_CODE = lazy_pattern(r"\$'|[*?\[]")
_NEVER_A_WILDCARD = lazy_pattern(r'"[^"]*"|[\w=:]*\$(?:[?$!#]|\(\([\d\s+*/%-]*\)\))')
_CHANGES = Verdict("allow", changes=True)


def judge_command(action: RunCommand, paths: PathJudge) -> Verdict:
    if rule := naming(paths.deny, action.tool, "Bash"):
        return denied_by(rule)
    if naming(paths.allow, action.tool, "Bash"):
        paths = dataclasses.replace(paths, is_lenient=True)
    return strictest(_CommandJudge(action, paths).whole())


class _CommandJudge:
    def __init__(self, action: RunCommand, paths: PathJudge) -> None:
        self._command = action.command
        self._is_typed = action.tool == "TaskInput"
        self._for_network = action.network and paths.is_confined
        self._paths = paths
        self._allow = _for_commands(paths.allow)
        self._deny = _for_commands(paths.deny)
        # Every folder that the shell may be in by now, since a `cd` may fail or be skipped.
        self._folders = {action.folder}
        self._expands = False
        self._allowed_by_rule: set[bool] = set()

    def whole(self) -> Iterator[Verdict]:
        yield from self.script(self._command, (), 0)
        is_ruled = self._paths.is_lenient or self._allowed_by_rule == {True}
        if self._is_typed:  # Even a bare Enter may answer "Delete all?".
            yield _CHANGES if is_ruled else Verdict("ask", "What typed text does is unknown.", changes=True)
        elif self._expands and not is_ruled:
            yield Verdict("ask", "The command may show a variable, which may hold a secret.")

    def script(self, text: str, outer: tuple[Words, ...], depth: int) -> Iterator[Verdict]:
        script = parse(text)
        self._expands |= script.expands
        if script.doubt:
            yield self._doubt(script.doubt)
        for step in script.steps:
            if isinstance(step, Redirect):
                yield from self._redirect(step)
            else:
                yield from self._run(step, outer, depth)

    def _run(self, run: Run, outer: tuple[Words, ...], depth: int) -> Iterator[Verdict]:
        """`outer` holds the wrappers that this command stands in."""
        words = run.words
        risky = tuple(word for word in run.assignments if not _HARMLESS_ASSIGNMENT.match(word.text))
        whole = (*run.assignments, *words)
        yield from self._denials(whole, words)
        if not words:
            yield from (self._by_rule((assignment,), ()) for assignment in risky)
        elif not words[0].literal or depth > _MAX_NESTING:
            disguised = bool(_SPELLED_IN_CODE.search(os.path.basename(words[0].text)))
            yield self._doubt("runs a program that is only known once it runs", disguised)
        elif wrapped := unwrap(words):
            if not wrapped.understood:
                yield self._doubt(f"does not show what {words[0].text} will run")
            elif risky or not wrapped.transparent:
                yield self._by_rule(whole, outer)
            if wrapped.script is not None:
                yield from self.script(wrapped.script, (*outer, whole), depth + 1)
            for inner in wrapped.commands:
                start = next((i for i, w in enumerate(inner) if not _ASSIGNMENT.match(w.text)), len(inner))
                nested = Run(inner[start:], inner[:start], repeated=run.repeated)
                yield from self._run(nested, (*outer, whole), depth + 1)
        elif words[0].text in ("cd", "pushd", "popd"):
            yield from self._change_folder(run, bool(risky), certain=run.certain and not depth)
        elif (
            words[0].text == "export"
            and words[1:]
            and all(_HARMLESS_ASSIGNMENT.match(w.text) for w in words[1:])
        ):
            yield ALLOW
        else:
            yield self._program(whole if risky else words, words, outer)
            yield from self._denied_files(words)
            if self._paths.mode == "auto":
                yield from self._losses(words)
            elif os.path.basename(words[0].text) == "git" and self._paths.mode != "bypass":
                yield from self._embedded_repository(_texts(words))

    def _losses(self, words: Words) -> Iterator[Verdict]:
        if not any(rule.matches(_texts(words)) for rule in self._allow):
            found = (loss(words, folder, self._paths.open_folders) for folder in self._folders)
            yield from (Verdict("ask", why, _exact_rule(words), changes=True) for why in found if why)

    def _embedded_repository(self, texts: tuple[str, ...]) -> Iterator[Verdict]:
        """A rule for git was not written with such a one in mind, unless it names the folder with -C."""
        if any(rule.matches(texts) and rule.fixed[1:2] == ("-C",) and rule.fixed[2:] for rule in self._allow):
            return
        places = (moved(list(texts[1:]), folder)[1] for folder in self._folders)
        if any(is_embedded(place, self._paths.root) for place in places):
            why = "Git would use a repository among the project's files, and may run what that names."
            yield Verdict("ask", why, (rule_for_command(texts),) if texts[1:2] == ("-C",) else ())

    def _denials(self, whole: Words, words: Words) -> Iterator[Verdict]:
        forms = [_texts(whole), *_spellings(_texts(words))]
        for rule in self._deny:
            if any(map(rule.matches, forms)):
                yield denied_by(rule)
            elif _may_become(words, rule) or (words and _may_run(words, rule)):
                why = f"The command may turn out to be one that {rule.text} denies."
                yield Verdict("ask", why, changes=True, mode=None, rule=rule.text)

    def _denied_files(self, words: Words) -> Iterator[Verdict]:
        """A path rule holds for a program that we do not know, as far as its arguments show the path."""
        has_path_rules = any(isinstance(rule, PathRule) for rule in self._paths.deny)
        if not has_path_rules or ((reader := READERS.get(words[0].text)) and reader.reads == "nothing"):
            return
        # An allow rule that spells the file out, as for `--env-file .env`, is the person's exception.
        spelled = {word for rule in self._allow if rule.matches(_texts(words)) for word in rule.fixed}
        sure = all(word.known for word in words)
        for folder in self._folders:
            arguments = [value for word in words[1:] for value in word.expand(folder) or guesses(word)]
            for name in changed_by(words[0].text, arguments):
                if rule := self._paths.denying(folder / os.path.expanduser(name), "Edit", "Read"):
                    yield denied_by(rule) if sure else _names_denied(rule)
            for name in (name for given in arguments if given not in spelled for name in names_in(given)):
                path = folder / os.path.expanduser(name)
                if os.path.exists(path) and (rule := self._paths.denying(path, "Read")):
                    yield _names_denied(rule)

    def _program(self, ruled: Words, words: Words, outer: tuple[Words, ...]) -> Verdict:
        """`ruled` is the command with the assignments that a rule has to name too."""
        by_rule, paths, texts = self._by_rule(ruled, outer), self._paths, _texts(words)
        if by_rule.kind == "allow":
            spelled = (rule.fixed for rule in self._allow if rule.matches(texts))
            lifts = any(fixed == texts or any(has_secret_name(Path(w)) for w in fixed) for fixed in spelled)
            paths = dataclasses.replace(
                paths, is_lenient=True, guards_secrets=paths.guards_secrets and not lifts
            )
        readings = [
            self._reading(words, Reach(paths, folder, _exact_rule(words))) for folder in self._folders
        ]
        reading = strictest(filter(None, readings))
        only_reads = all(readings) and ruled == words
        self._allowed_by_rule.add(by_rule.kind == "allow" or not only_reads)
        return reading if only_reads else strictest([by_rule, reading])

    def _by_rule(self, words: Words, outer: tuple[Words, ...]) -> Verdict:
        texts = _texts(words)
        if self._paths.is_lenient or any(
            # `Bash(sudo apt *)` speaks for apt, but `Bash(sudo *)` does not.
            rule.matches(texts) or (texts[0] in rule.fixed and any(rule.matches(_texts(o)) for o in outer))
            for rule in self._allow
        ):
            return _CHANGES
        rules = wildcard_rule(words, for_network=self._for_network) or _exact_rule(words)
        return Verdict("ask", f"No rule allows {texts[0][:60]}.", rules, changes=True)

    def _reading(self, words: Words, reach: Reach) -> Verdict | None:
        """The verdict on what a read-only command reads, or None for any other command."""
        if (program := words[0].text) not in READERS:
            return None
        start = reach.folder
        expanded = [word.expand(start) for word in words[1:]]
        arguments = [argument for values in expanded for argument in values or ()]
        if program == "git":
            arguments, folder = moved(arguments, reach.folder)
            reach = dataclasses.replace(reach, folder=folder)
        if not (reader := reader_for(program, arguments)):
            return None
        # Whatever the program does with them, the shell has listed the folders of these.
        listed = {
            (start / name).parent
            for word, names in zip(words[1:], expanded, strict=True)
            if word.pattern
            for name in names or ()
        }
        verdict = strictest([*reach.of(program, reader, arguments), *map(reach.file, listed)])
        if None not in expanded or verdict.kind == "deny":
            return verdict
        if program == "echo":  # No argument makes it write or execute.
            if reach.paths.is_lenient or all(
                names is not None or _NEVER_A_WILDCARD.fullmatch(word.text)
                for word, names in zip(words[1:], expanded, strict=True)
            ):
                return verdict
            return strictest([verdict, Verdict("ask", "What the command shows is only known once it runs.")])
        return None if verdict.kind == "allow" else dataclasses.replace(verdict, rules=(), changes=True)

    def _change_folder(self, run: Run, risky: bool, certain: bool) -> Iterator[Verdict]:
        program, *arguments = run.words
        target = arguments[0] if arguments else Word("~")
        plain = program.text == "cd" and len(arguments) < 2 and target.literal and target.text[:1] != "-"
        if risky or not plain or run.repeated or len(self._folders) > _MAX_FOLDERS:
            yield self._doubt("goes to a folder that is only known once it runs")
            return
        joined = [folder / os.path.expanduser(target.text) for folder in self._folders]
        # Bash takes `..` by name, and by the disk where that fails.
        reached = {form for path in joined for form in (Path(os.path.normpath(path)), real(path))}
        verdict = strictest(Reach(self._paths, folder, ()).file(folder) for folder in (*reached, *joined))
        allowed = verdict.kind == "ask" and self._by_rule(run.words, ()).kind == "allow"
        yield ALLOW if allowed else verdict
        self._folders = reached if certain else self._folders | reached

    def _redirect(self, redirect: Redirect) -> Iterator[Verdict]:
        target = redirect.target
        if not target.literal or target.text.startswith(("/dev/tcp/", "/dev/udp/")):
            yield self._doubt("redirects to a place that cannot be judged")
            yield from self._denied_files((Word("tee" if redirect.writes else "cat"), target))
        elif not STREAM.fullmatch(target.text):
            for path in sorted(folder / os.path.expanduser(target.text) for folder in self._folders):
                yield (
                    self._paths.write("Write", path)
                    if redirect.writes
                    else Reach(self._paths.on_disk, path.parent, ()).file(path)
                )

    def _doubt(self, why: str, disguised: bool = False) -> Verdict:
        """Even in bypass, what is not understood asks if a denied program's name stands in it."""
        names = set(re.findall(r"[\w.+-]+", re.sub(r"""\\\n|['"\\]""", "", self._command)))
        for rule in self._deny:
            if disguised or any(map(rule.may_start_with, names)):
                return Verdict(
                    "ask", f"The command {why}, and {rule.text} may deny it.", (), True, None, rule.text
                )
        return _CHANGES if self._paths.is_lenient else Verdict("ask", f"The command {why}.", changes=True)


def _for_commands(rules: Sequence[Rule]) -> list[CommandRule]:
    return [rule for rule in rules if isinstance(rule, CommandRule) and rule.tool == "Bash"]


def _texts(words: Words) -> tuple[str, ...]:
    return tuple(word.text for word in words)


def proposed_rule(words: Words) -> tuple[str, ...]:
    return wildcard_rule(words) or _exact_rule(words)


def _exact_rule(words: Words) -> tuple[str, ...]:
    texts = _texts(words)
    exact = all(word.known for word in words) and not _RUNS_ITS_INPUT.fullmatch(" ".join(texts))
    return (rule_for_command(texts),) if exact else ()


def _names_denied(rule: PathRule) -> Verdict:
    return Verdict(
        "ask", f"The command seems to name a file that {rule.text} denies.", mode=None, rule=rule.text
    )


def _may_become(words: Words, rule: CommandRule) -> bool:
    """Whether an argument of unknown value could complete the rule."""
    open_at = next((i for i, word in enumerate(words) if not word.known), 0)
    return any(form == rule.fixed[: len(form)] for form in _spellings(_texts(words[:open_at])))


def _may_run(words: Words, rule: CommandRule) -> bool:
    inner = tuple(words_run_by(_texts(words)))
    starts = (i for i, text in enumerate(inner) if rule.may_start_with(os.path.basename(text)))
    return any(rule.matches(form) for i in starts for form in _spellings(inner[i : i + _MAX_INNER_WORDS]))


def _spellings(texts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """A deny also holds for the program by any path, and for git behind its general options."""
    if not texts:
        return
    name, rest = os.path.basename(texts[0]), texts[1:]
    yield texts
    yield (name, *rest)
    while name == "git" and rest and rest[0].startswith("-"):
        rest = rest[2:] if rest[0] in _GIT_VALUED else rest[1:]
    yield (name, *rest)
