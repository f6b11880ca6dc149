"""One field of a server's form: how it is asked, and whether an answer fits it."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import AnyUrl, AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from codewave.events import Choices, Option

Value = str | int | float | bool | list[str]

_SKIP = "Leave it out"
_FORMATS = {
    "email": "an email address",
    "uri": "a URL",
    "date": "a date, such as 2030-01-31",
    "date-time": "a time, such as 2030-01-31T12:00Z",
}
_TYPES = {"integer": "a whole number", "number": "a number"}


class _Schema(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class _Titled(_Schema):
    const: str | int | float
    title: str = ""


class _Listing(_Schema):
    enum: list[str | int | float] = Field(default_factory=list)
    enum_names: list[str] = Field(default_factory=list)
    one_of: list[_Titled] = Field(default_factory=list)
    any_of: list[_Titled | dict[str, Any]] = Field(default_factory=list)

    def values(self) -> dict[str, Any]:
        """By label."""
        pairs = [
            (each.title, each.const) for each in (*self.one_of, *self.any_of) if isinstance(each, _Titled)
        ]
        pairs += zip([*self.enum_names, *[""] * len(self.enum)], self.enum, strict=False)
        titled = {title or str(value): value for title, value in pairs}
        return titled if len(titled) == len(pairs) else {str(value): value for _, value in pairs}


class FormField(_Listing):
    type: str = "string"
    title: str = ""
    description: str = ""
    format: str = ""
    default: Value | None = None
    items: _Listing | None = None
    minimum: float | None = None
    maximum: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None

    @property
    def hint(self) -> str:
        """What it takes, where the options do not show that."""
        kind = "" if self._listed() else _TYPES.get(self.type) or _FORMATS.get(self.format, "")
        bounds = (
            ("at least", self.minimum, ""),
            ("at most", self.maximum, ""),
            ("at least", self.min_length, " characters"),
            ("at most", self.max_length, " characters"),
            ("at least", self.min_items, " of them"),
            ("at most", self.max_items, " of them"),
        )
        limits = (f"{words} {bound:.15g}{unit}" for words, bound, unit in bounds if bound is not None)
        return ", ".join(filter(None, (kind, *limits)))

    def choices(self, is_required: bool) -> Choices:
        usual = self.default if isinstance(self.default, list) else [self.default]
        listed = self._listed()
        offered = listed or ({} if self.default in (None, "") else {str(self.default): self.default})
        options = [Option(label, "The default" * (value in usual)) for label, value in offered.items()]
        options.sort(key=lambda option: not option.description)
        options += [] if is_required else [Option(_SKIP)]
        return Choices(tuple(options), several=self.type == "array" and bool(listed), takes_text=not listed)

    def read(self, answer: tuple[str, ...], is_required: bool) -> Value | None:
        """None leaves it out. Raises a `ValueError` that says what is wrong."""
        if not is_required and answer in ((), ("",), (_SKIP,)):
            return None
        given: Any = [each for each in answer if each != _SKIP] if self.type == "array" else " ".join(answer)
        if listed := self._listed():
            if not set(given if self.type == "array" else [given]) <= listed.keys():
                raise ValueError("Choose among the options")
            if self.type != "array":
                return listed[given]  # type: ignore[no-any-return]
            given = [str(listed[label]) for label in given]
        try:
            return self._checked(given)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"]) from None

    def _listed(self) -> dict[str, Any]:
        return {"Yes": True, "No": False} if self.type == "boolean" else (self.items or self).values()

    def _checked(self, given: Any) -> Value:
        kind: Any
        match self.type:
            case "array":
                kind = Annotated[list[str], Field(min_length=self.min_items, max_length=self.max_items)]
                return _as(kind, given)
            case "integer" | "number":
                number = _as(int if self.type == "integer" else float, given)
                _as(Annotated[float, Field(ge=self.minimum, le=self.maximum, allow_inf_nan=False)], number)
                return number
        if self.format == "email" and not re.fullmatch(r"[^@\s]+@[^@\s]+", given := given.strip()):
            raise ValueError("That is no email address")
        if self.format == "uri":
            _as(AnyUrl, given := given.strip())
        if kind := {"date": date, "date-time": AwareDatetime}.get(self.format):
            if not re.match(r"\s*\d{4}-", given):  # pydantic would read a number as seconds since 1970.
                raise ValueError("Begin with the year, as in 2030-01-31")
            given = TypeAdapter(kind).validate_python(given.strip()).isoformat()
        return _as(Annotated[str, Field(min_length=self.min_length, max_length=self.max_length)], given)


def _as(kind: Any, given: object) -> Value:
    value: Value = TypeAdapter(kind).validate_python(given)
    return value
