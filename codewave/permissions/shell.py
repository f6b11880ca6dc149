"""Takes a command line apart into what it runs and which files it redirects.

The grammar and Bash differ in corners. So only listed kinds of node count as understood, and
text that the grammar passed over is checked for anything that Bash would act on.
"""

import functools
import itertools
import re
import time
from collections.abc import Iterator
from dataclasses import field
from typing import TYPE_CHECKING

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.permissions.words import Word, read_word

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_COMMAND_CHARACTERS = 100_000
_MAX_NODES = 20_000
_MAX_PIPES = 2000
_PARSE_SECONDS = 0.5

_LOOPS = {"for_statement", "while_statement"}
_EXPRESSIONS = {"unary_expression", "binary_expression"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_SIMPLE = {"command", "declaration_command", "unset_command", "test_command"}
_UNBROKEN = {"command_name", "concatenation", "simple_expansion", "brace_expression", "variable_assignment"}
_STRUCTURE = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "do_group"),
    *("redirected_statement", "if_statement", "elif_clause", "else_clause", "case_statement", "case_item"),
    *("command_substitution", "process_substitution", "variable_assignments"),
    *(_LOOPS | _EXPRESSIONS | _REDIRECTS | _SIMPLE | _UNBROKEN),
}
_TEXT = {
    *("word", "number", "string", "string_content", "heredoc_body", "heredoc_content", "expansion"),
    *("regex", "extglob_pattern", "variable_name", "special_variable_name", "test_operator"),
    "file_descriptor",
}
_INERT = {"raw_string", "ansi_c_string", "comment", "heredoc_start", "heredoc_end"}

_CONTROL = lazy_pattern(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_BLANK = lazy_pattern(rb"(?:[ \t\n](?:[ \t\n]|\\\n)*|\\\n[ \t](?:[ \t\n]|\\\n)*)?")
# The grammar drops the dash in `python - <<EOF`.
_LOST_DASH = lazy_pattern(rb" - ")
_AND = lazy_pattern(rb"[ \t]*&&")
_SUBSTITUTION = lazy_pattern(r"`|\$[({\[]")
_PLAIN_EXPANSION = lazy_pattern(r"""\$\{#?\w+(?:(?::?[-+?]|[#%/^,])[^`'"\\(){}\[\]]*)?\}""")
_VARIABLE = lazy_pattern(r"\$[A-Za-z_{]")
_PLAIN_ARITHMETIC = lazy_pattern(r"\$\(\([\d\s+\-*/%]*\)\)")


@dataclass(frozen=True)
class Run:
    """A simple command. `certain` means that whatever follows runs only after it succeeded."""

    words: tuple[Word, ...]
    assignments: tuple[Word, ...] = ()
    certain: bool = False
    repeated: bool = False


@dataclass(frozen=True)
class Redirect:
    target: Word
    writes: bool


@dataclass
class Script:
    """`doubt` says why the steps may not be all that it does. It `expands` if it uses a variable's value."""

    steps: list[Run | Redirect] = field(default_factory=list)
    doubt: str = ""
    expands: bool = False


def parse(command: str) -> Script:
    if len(command) > MAX_COMMAND_CHARACTERS:
        return Script(doubt="is longer than 100,000 characters")
    if command.count("|") > _MAX_PIPES:  # The parser takes quadratic time after their last byte.
        return Script(doubt="has too many parts to be judged")
    from tree_sitter import Parser

    source = command.encode(errors="replace")
    reader = _Reader(source)
    if _CONTROL.search(command):
        reader.doubt("holds control characters")
    # The parser holds the GIL, and is quadratic on some input. Feeding it in pieces lets the
    # event loop run in between, and lets us end its input early.
    deadline = time.thread_time() + _PARSE_SECONDS
    tree = Parser(_language()).parse(
        lambda start, _: source[start : start + 256] if time.thread_time() < deadline else b""
    )
    if time.thread_time() >= deadline:
        return Script(doubt="takes too long to parse")
    reader.read(tree.root_node)
    return reader.script


@functools.cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _Reader:
    def __init__(self, source: bytes) -> None:
        self._source = source
        self.script = Script()

    def doubt(self, why: str = "has shell syntax that cannot be judged") -> None:
        self.script.doubt = self.script.doubt or why

    def read(self, root: "Node") -> None:
        outside = self._source[: root.start_byte] + self._source[root.end_byte :]
        if root.has_error or outside.strip():
            self.doubt()
        if root.descendant_count > _MAX_NODES:
            self.doubt("has too many parts to be judged")
            return
        pending = [(root, root.named_child_count == 1, False)]
        while pending:
            node, certain, repeated = pending.pop()
            if not self._visit(node, certain, repeated):
                continue
            certain &= node.type in ("program", "list", "redirected_statement")
            certain &= all(child.type != "||" for child in node.children)
            repeated |= node.type in _LOOPS
            pending += [(child, certain, repeated) for child in reversed(node.named_children)]

    def _visit(self, node: "Node", certain: bool, repeated: bool) -> bool:
        """Says whether the node's children matter."""
        kind = node.type
        if kind in _INERT or (
            kind == "arithmetic_expansion" and _PLAIN_ARITHMETIC.fullmatch(self._text(node))
        ):
            self._check_inert(node)
            return False
        if kind == "heredoc_body" and self._is_quoted_heredoc(node):
            return False
        if kind in ("simple_expansion", "expansion"):
            self.script.expands |= self._text(node).strip() not in ("$?", "$$", "$!", "$#")
        if kind in _TEXT:
            self._check_text(node)
        elif kind not in _STRUCTURE or not self._is_blank_between(node):
            self.doubt()
        if kind in _UNBROKEN and any(self._gaps(node, node.children)):
            self.doubt()
        if kind in _SIMPLE:
            self._add_command(node, certain, repeated)
        elif kind == "variable_assignment" and node.parent and node.parent.type not in _SIMPLE:
            self.script.steps.append(Run((), (read_word(self._text(node)),)))
        elif kind == "for_statement" and (variable := node.child_by_field_name("variable")):
            self.script.steps.append(Run((), (Word(f"{self._text(variable)}=…", known=False),)))
        elif kind == "file_redirect":
            self._add_redirect(node)
        elif kind == "heredoc_redirect":
            self._check_heredoc(node)
        elif kind in ("command_substitution", "compound_statement"):
            self._check_opening(node)
        elif kind == "redirected_statement" and any(
            node.field_name_for_named_child(index) is None and child.type not in _REDIRECTS
            for index, child in enumerate(node.named_children)
        ):
            self.doubt()
        return True

    def _add_command(self, node: "Node", certain: bool, repeated: bool) -> None:
        parts = [part for part in self._flattened(node) if part.type not in _REDIRECTS]
        leading = list(itertools.takewhile(lambda part: part.type == "variable_assignment", parts))
        if any(b"\n" in gap.replace(b"\\\n", b"") for gap in self._gaps(node, list(self._flattened(node)))):
            self.doubt()
        words = self._words(parts[len(leading) :])
        if _LOST_DASH.match(self._source, node.end_byte):
            words += (Word("-"),)
        # Between single brackets, Bash reads these as it does in any other command.
        if node.type == "test_command" and any(re.search("[<>&|;]", part.type) for part in parts):
            self.doubt()
        # Its own redirections and assignments are listed after it, though they come first.
        certain &= (
            not leading and len(parts) == node.child_count and bool(_AND.match(self._source, node.end_byte))
        )
        self.script.steps.append(Run(words, self._words(leading), certain, repeated))

    def _add_redirect(self, node: "Node") -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = self._words(node.children_by_field_name("destination"))
        closes = operator.endswith("&-")
        if len(targets) != 1 - closes or b"\n" in self._source[node.start_byte : node.end_byte]:
            self.doubt("has arguments after a redirection")
        if not targets or (operator.endswith("&") and re.fullmatch(r"\d+-?|-", targets[0].text)):
            if targets and len(targets[0].text.rstrip("-")) > 1:  # One of them takes what carries over.
                self.doubt("uses a descriptor that is the shell's own")
            return
        if node.children[-1].type == "process_substitution":
            return
        self.script.steps.append(Redirect(targets[0], writes=operator != "<"))

    def _check_text(self, node: "Node") -> None:
        text = self._text(node)
        if node.type == "expansion":
            if not _PLAIN_EXPANSION.fullmatch(text):
                self.doubt("has an expansion that can run or set things")
            return
        own = b" ".join(self._gaps(node, node.named_children)).decode(errors="replace")
        own = re.sub(r"\\.", "_", own.replace("\\\n", "") if "\\\\" not in own else own, flags=re.DOTALL)
        if _SUBSTITUTION.search(own):
            self.doubt()
        self.script.expands |= bool(_VARIABLE.search(own))
        in_expansion = node.parent is not None and node.parent.type == "expansion"
        if node.type.startswith(("string", "heredoc")) or in_expansion:
            return
        if re.search(r"""[ \t\n;&|<>()'"]""", own):
            self.doubt()

    def _check_inert(self, node: "Node") -> None:
        before = self._source[max(0, node.start_byte - 2) : node.start_byte]
        if node.type == "comment" and before and not re.search(rb"(?<!\\)[ \t\n;]\Z", before):
            self.doubt()
        if node.type == "ansi_c_string" and not re.fullmatch(r"\$'(?:\\.|[^'\\])*'", self._text(node)):
            self.doubt()

    def _check_opening(self, node: "Node") -> None:
        """Double brackets are arithmetic, and Bash finds the closing backtick before it reads any quote."""
        text = self._text(node).lstrip()
        backticked = text.startswith(("`", "$`"))
        if text.startswith(("((", "$((")) or (backticked and re.search(r"[\\`#]", text[1:-1])):
            self.doubt()

    def _check_heredoc(self, node: "Node") -> None:
        """The grammar and Bash must agree on the line that ends it."""
        parts = {child.type: child for child in node.children}
        if node.child_by_field_name("argument") or not {"heredoc_start", "heredoc_end"} <= parts.keys():
            self.doubt()
            return
        start, end = parts["heredoc_start"], parts["heredoc_end"]
        delimiter = re.fullmatch(r"""\\?([\w.-]+)|'([\w.-]+)'|"([\w.-]+)\"""", self._text(start))
        line_end = self._source.find(b"\n", end.end_byte)
        text = self._source[start.end_byte : line_end if line_end >= 0 else None].decode(errors="replace")
        first, *lines = [line.lstrip("\t") if "<<-" in parts else line for line in text.split("\n")]
        name = delimiter[delimiter.lastindex or 0] if delimiter else None
        if lines[-1:] != [name] or name in lines[:-1] or first[:1] not in ("", " "):
            self.doubt()
        if "\\\n" in text and self._text(start) == name:
            self.doubt()

    def _is_blank_between(self, node: "Node") -> bool:
        gaps = list(self._gaps(node, node.children))
        if node.type == "redirected_statement" and _LOST_DASH.fullmatch(gaps[1]):
            del gaps[1]
        return all(map(_BLANK.fullmatch, gaps))

    def _is_quoted_heredoc(self, body: "Node") -> bool:
        siblings = body.parent.children if body.parent else []
        return any(s.type == "heredoc_start" and self._text(s)[:1] in "'\"\\" for s in siblings)

    def _flattened(self, node: "Node") -> Iterator["Node"]:
        pending = node.children[::-1]
        while pending:
            part = pending.pop()
            if part.type in _EXPRESSIONS:
                pending += part.children[::-1]
            else:
                yield part

    def _words(self, nodes: list["Node"]) -> tuple[Word, ...]:
        """Nodes that touch are one word."""
        spans: list[list[int]] = []
        for node in nodes:
            if spans and spans[-1][1] == node.start_byte:
                spans[-1][1] = node.end_byte
            else:
                spans.append([node.start_byte, node.end_byte])
        return tuple(read_word(self._source[start:end].decode(errors="replace")) for start, end in spans)

    def _gaps(self, node: "Node", children: list["Node"]) -> Iterator[bytes]:
        position = node.start_byte
        for child in children:
            yield self._source[position : child.start_byte]
            position = child.end_byte
        yield self._source[position : node.end_byte]

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")
