"""Turns a file's bytes into text and back, without changing a byte that was not meant."""

import codecs
from dataclasses import dataclass
from pathlib import Path

from codewave.errors import FileError

_BOM = "\ufeff"
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# Given every code page that ever was, the library takes short files for the rarest ones.
# The commoner come first.
_IN_USE = [
    *("utf_16", "utf_32"),
    *("gb18030", "cp932", "cp949", "big5", "euc_jp", "cp1252", "cp1250", "cp1251", "koi8_r"),
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp874", "latin_1"),
]


def refuse_binary(start: bytes, path: Path) -> None:
    if b"\0" in start[:8192] and not start.startswith(_WIDE_MARKS):
        raise FileError(f"{path} is a binary file.", "Use a command that knows its format.")


@dataclass(frozen=True)
class TextFile:
    """`text` has the file's own line ends, and no BOM."""

    text: str = ""
    encoding: str = "utf-8"
    bom: bool = False

    @classmethod
    def decode(cls, data: bytes, path: Path) -> "TextFile":
        refuse_binary(data, path)
        encoding = _encoding_of(data)
        text = data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")
        return cls(text.removeprefix(_BOM), encoding, text.startswith(_BOM))

    @classmethod
    def for_editing(cls, data: bytes, path: Path) -> "TextFile":
        """Refuses a file that saving would alter by itself."""
        file = cls.decode(data, path)
        if file._bytes(file.text, "surrogateescape" if file.encoding == "utf-8" else "replace") != data:
            raise FileError(
                f"{path} has bytes that would not survive saving it as {file.encoding}.",
                "Convert it to UTF-8 first.",
            )
        return file

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding."""
        try:
            return self._bytes(text.removeprefix(_BOM) if self.bom else text, "surrogateescape")
        except UnicodeEncodeError as error:
            raise FileError(
                f"The file's encoding, {self.encoding}, cannot hold {error.object[error.start]!r}.",
                "Write it as an escape, or convert the file to UTF-8 first.",
            ) from None

    def _bytes(self, text: str, errors: str) -> bytes:
        return (_BOM * self.bom + text).encode(self.encoding, errors)


def printable(text: str) -> str:
    """Replaces the stand-ins for undecodable bytes, which JSON and terminals refuse."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _encoding_of(data: bytes) -> str:
    if data.startswith(codecs.BOM_UTF8) or len(data.decode(errors="ignore").encode()) == len(data):
        return "utf-8"
    import charset_normalizer

    matches = charset_normalizer.from_bytes(data, cp_isolation=_IN_USE)
    scores = [(match.chaos, match.coherence, match.multi_byte_usage) for match in matches]
    # A short file fits several equally well, and the library would pick by the alphabet.
    tied = [m for m, score in zip(matches, scores, strict=True) if score == scores[0]]
    names = [name for match in tied for name in match.could_be_from_charset]
    name = codecs.lookup(min(names, key=_IN_USE.index, default="utf-8")).name
    if name in ("utf-16", "utf-32"):  # These codecs would write the machine's byte order.
        return name + ("-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be")
    return name
