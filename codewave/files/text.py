"""Turns a file's bytes into text and back, without changing a byte that was not meant."""

import codecs
from dataclasses import replace
from itertools import chain
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.errors import FileError

# All keep ASCII as it is. Given every code page that ever was, the library takes short files for the rarest.
CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949", "big5", "euc_jp", "koi8_r"),
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp874", "latin_1"),
)

_BOM = "\ufeff"
# UTF-32's little-endian mark begins with UTF-16's.
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_NAMES_WITH_BOM = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
# In GBK, Big5, Shift JIS and their kin, a character's later bytes can look like these ASCII ones.
_TRAIL = "[0-9@-~]"
FOREIGN_RUN = lazy_pattern(rf"(?:[^\0-\x7f]+{_TRAIL}?)+")


class EncodingNeeded(FileError):
    """Only a guess at the file's encoding could give the bytes of this change."""


def marked_encoding(start: bytes) -> str | None:
    return next((name for name in _MARKED if start.startswith(_BOM.encode(name))), None)


def refuse_binary(start: bytes, path: Path) -> None:
    if b"\0" in start[:8192] and marked_encoding(start) in (None, "utf-8"):
        raise FileError(f"{path} is a binary file.", "Use a command that knows its format.")


@dataclass(frozen=True)
class TextFile:
    """`text` has the file's own line ends, and no BOM. A `guessed` encoding serves only to show it."""

    text: str = ""
    encoding: str = "utf-8"
    bom: bool = False
    guessed: bool = False

    @classmethod
    def named(cls, encoding: str) -> "TextFile":
        """An empty file in the encoding that a person or a model names."""
        try:
            name = codecs.lookup(encoding).name
            "".encode(name)  # Python also has codecs such as hex.
        except (LookupError, ValueError):
            name = ""
        if not name or name in _NOT_FOR_FILES:
            raise FileError(f"{encoding[:40]!r} is not an encoding.", "Name one such as cp1252 or gbk.")
        return cls("", _NAMES_WITH_BOM.get(name, name), name in _NAMES_WITH_BOM)

    @classmethod
    def decode(cls, data: bytes, path: Path, encoding: str = "") -> "TextFile":
        """For showing. A BOM counts for more than `encoding`."""
        named = encoding and cls.named(encoding).encoding
        if not named.startswith(("utf-16", "utf-32")):
            refuse_binary(data, path)
        known = marked_encoding(data) or named or "utf-8" * _is_utf8(data)
        name = known or _guess(data)
        text = data.decode(name, "surrogateescape" if name == "utf-8" else "replace")
        return cls(text.removeprefix(_BOM), name, text.startswith(_BOM), not known)

    @classmethod
    def for_editing(cls, data: bytes, path: Path, encoding: str = "") -> "TextFile":
        """Refuses a file that saving would alter by itself, or that is not in `encoding`."""
        file = cls.decode(data, path, encoding)
        known = marked_encoding(data) or "utf-8" * (not data.isascii() and _is_utf8(data))
        if encoding and known and not _names(encoding, known):
            raise FileError(f"{path} is in {known}, not {encoding}.", "Leave `encoding` out.")
        has_stray_bytes = encoding and file.encoding == "utf-8" and not known and not data.isascii()
        if file._gives(data) and not has_stray_bytes:
            return file
        if file.guessed:  # This view of the bytes loses none.
            return cls(data.decode(errors="surrogateescape"), guessed=True)
        raise FileError(
            f"{path} has bytes that would not survive saving it as {file.encoding}.",
            "Name the encoding that it is in." if encoding else "Convert it to UTF-8 first.",
        )

    def reread(self, data: bytes, path: Path) -> "TextFile":
        """Another version of this file, for editing. It keeps this code page wherever that still fits."""
        if not self.encoding.startswith("utf") and (data.isascii() or not _is_utf8(data)):
            same = TextFile.decode(data, path, self.encoding)
            if same._gives(data) and not same.bom and not (self.guessed and data.isascii()):
                return replace(same, guessed=self.guessed)
        return TextFile.for_editing(data, path)

    @property
    def label(self) -> str:
        """Such as "UTF-8 BOM"."""
        if self.guessed:
            return "not UTF-8" if self.encoding == "utf-8" else f"{self.encoding.upper()}?"
        return self.encoding.upper() + " BOM" * self.bom

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding. Where that is a guess, only changes to ASCII have bytes."""
        text = text.removeprefix(_BOM) if self.bom else text
        try:
            data = self._bytes(text)
        except UnicodeEncodeError as error:
            if not self.guessed:
                raise FileError(
                    f"The file's encoding, {self.encoding}, cannot hold {error.object[error.start]!r}.",
                    "Write it as an escape, or convert the file to UTF-8 first.",
                ) from None
        else:
            if not self.guessed or self._adds_only_ascii(text, data):
                return data
        raise EncodingNeeded(
            "The file is not UTF-8 and has no BOM, so its encoding is unknown, and this change "
            "adds or touches text that is not ASCII.",
            "Find the `encoding` with which Read shows it right, and pass that `encoding` here too.",
        )

    def _adds_only_ascii(self, text: str, data: bytes) -> bool:
        """Whether the other bytes are the file's own and in their order: all, or those of whole lines."""
        if any(sign in text and sign not in self.text for sign in "¥‾"):  # EUC-JP spells them \ and ~.
            return False
        old, new = _runs_by_line(self._bytes(self.text)), _runs_by_line(data)
        left = iter(old)
        return _same_runs([*chain(*old)], [*chain(*new)]) or all(
            any(_same_runs(own, line) for own in left) for line in new
        )

    def _gives(self, data: bytes) -> bool:
        try:
            return self._bytes(self.text) == data
        except UnicodeEncodeError:
            return False

    def _bytes(self, text: str) -> bytes:
        errors = "surrogateescape" if self.encoding == "utf-8" else "strict"
        return (_BOM * self.bom + text).encode(self.encoding, errors)


def printable(text: str) -> str:
    """Replaces the stand-ins for undecodable bytes, which JSON and terminals refuse."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _runs_by_line(data: bytes) -> list[list[str]]:
    return [FOREIGN_RUN.findall(line.decode("latin-1")) for line in data.split(b"\n") if not line.isascii()]


def _same_runs(old: list[str], new: list[str]) -> bool:
    """ASCII may be added after a run, since a character ended there."""
    return len(old) == len(new) and all(
        now == was or (now[:-1] == was and now[-1].isascii()) for was, now in zip(old, new, strict=True)
    )


def _names(given: str, encoding: str) -> bool:
    """Plain "utf-16" names either byte order."""
    return TextFile.named(given).encoding == encoding or codecs.lookup(given).name == encoding[:-3]


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _guess(data: bytes) -> str:
    import charset_normalizer

    best = charset_normalizer.from_bytes(data, cp_isolation=list(CODE_PAGES)).best()
    return codecs.lookup(best.encoding).name if best else "utf-8"
