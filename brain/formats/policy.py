"""Parse brain.toml, the policy that a memory carries to every machine. Nothing in it can run a program."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields

from brain.errors import FormatError
from brain.formats.encoding import Encoding

FORMAT = 1


class NewerFormatError(FormatError):
    """The memory needs a newer Brain. No operation may touch it, not even a repair."""


@dataclass(frozen=True, slots=True)
class Policy:
    owner: str = ""
    max_closed_share: float = 0.25
    """One Dream may close this share of the current claims, or `closed_allowance` if that is more."""
    closed_allowance: int = 5
    page_claims: int = 40
    """The most claims that the offline engine puts on a page; the rest stay in notes."""
    require_review: bool = False
    private: tuple[str, ...] = ()
    """The projects whose content is never given to an agent working elsewhere."""

    @classmethod
    def parse(cls, data: bytes) -> "Policy":
        encoding, text = Encoding.read(data)
        if encoding.bad_line:
            raise FormatError(f"brain.toml:{encoding.bad_line}: the file is not UTF-8. Save it as UTF-8.")
        try:
            table = _normalize_keys(
                tomllib.loads(text.replace("\r", "\n") if encoding.newline == "\r" else text)
            )
        except (ValueError, RecursionError) as error:
            spaces = ", and replace its no-break spaces (U+00A0) with ordinary ones" if "\xa0" in text else ""
            raise FormatError(f"brain.toml is not TOML: {error}. Fix that line{spaces}.") from None
        _check_format(table.get("format"))
        limits = table.get("policy", {})
        if not isinstance(limits, dict):
            raise FormatError("brain.toml: policy must be a table. Start it with the line `[policy]`.")
        stated = {**table, **_normalize_keys(limits)}
        values = {field.name: stated.get(field.name, field.default) for field in fields(cls)}
        for field in fields(cls):
            _check_value(field.name, values[field.name], field.default)
        values["private"] = tuple(values["private"])  # type: ignore[arg-type]
        return cls(**values)  # type: ignore[arg-type]


def refuse_newer(data: bytes) -> None:
    """Raise only if the format is too new. For operations that must work with a damaged brain.toml."""
    try:
        Policy.parse(data)
    except NewerFormatError:
        raise
    except FormatError:
        # A later format may use syntax that this version cannot parse.
        if line := re.search(rb"^format *= *\d{1,9}\b", data, re.MULTILINE | re.IGNORECASE):
            _check_format(max(FORMAT, int(line[0].partition(b"=")[2])))


def _normalize_keys(table: Mapping[str, object]) -> dict[str, object]:
    """Accept keys in any case and with any separator.

    Ignoring one could silently turn off `require_review`.
    """
    canonical = {
        name.replace("_", ""): name
        for name in ("format", "policy", *(field.name for field in fields(Policy)))
    }
    return {canonical.get(re.sub(r"[\s_-]", "", key.lower()), key): value for key, value in table.items()}


def _check_format(version: object) -> None:
    if isinstance(version, str):
        raise FormatError(f"brain.toml: format must be a number without quotes, as in `format = {FORMAT}`.")
    if type(version) is not int or version < 1:
        raise FormatError(f"brain.toml does not give the memory's format. It needs `format = {FORMAT}`.")
    if version > FORMAT:
        raise NewerFormatError(
            f"This memory is in format {version}, and this Brain reads {FORMAT}. Upgrade Brain."
        )


def _check_value(key: str, value: object, default: object) -> None:
    if isinstance(default, float):
        fits = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1
        wanted = "a number from 0 to 1"
    elif isinstance(default, bool):
        fits, wanted = isinstance(value, bool), "true or false"
    elif isinstance(default, int):
        fits, wanted = type(value) is int and value >= 0, "a whole number"
    elif isinstance(default, tuple):
        fits = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
        wanted = "a list of names in quotes"
    else:
        fits, wanted = isinstance(value, str), "text in quotes"
    if not fits:
        raise FormatError(f"brain.toml: {key} must be {wanted}, not {value!r}.")
