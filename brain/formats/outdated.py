"""The mark on a claim that names code which is gone: its attributes, and the notice after its text."""

import re
from collections.abc import Callable
from typing import NamedTuple

NAME = r"[\w.@$+/-]{1,200}"
"""The paths and identifiers that a mark can hold. None of these characters is markup in a code span."""

_GONE = re.compile(rf"({NAME}) ([0-9a-f]{{7,64}}) (\d{{4}}-\d\d-\d\d)(?: ({NAME}))?")
_RESTS = "it rests on an outdated claim"
_PART = rf"`{NAME}` was (?:removed|renamed to `{NAME}`) on [\d-]{{10}} in [0-9a-f]+|{_RESTS}"
_NOTICE = re.compile(rf" ?\*\*\(Outdated: (?:{_PART})(?:; (?:{_PART}))*\.\)\*\*")


class Gone(NamedTuple):
    """A path or identifier that a commit on the project's main branch removed or renamed."""

    name: str
    commit: str
    date: str
    new_name: str = ""

    def __str__(self) -> str:
        what = f"renamed to `{self.new_name}`" if self.new_name else "removed"
        return f"`{self.name}` was {what} on {self.date} in {self.commit}"

    @property
    def key(self) -> str:
        """In `Mark.holds`, this one removal: the name came back, or Dream found that the claim holds."""
        return f"{self.name}:{self.commit}"


class Mark(NamedTuple):
    gone: tuple[Gone, ...] = ()
    rests_on: tuple[str, ...] = ()
    """The ids of the outdated claims that this conclusion needs."""
    holds: tuple[str, ...] = ()
    """The names, claim ids and `Gone.key`s that must not mark the claim again."""

    @property
    def reason(self) -> str | None:
        return "; ".join((*map(str, self.gone), *[_RESTS] * bool(self.rests_on))) or None

    def dismissed(self) -> "Mark":
        """The mark once the owner has said that the claim still holds."""
        causes = (*(gone.name for gone in self.gone), *self.rests_on)
        return Mark(holds=tuple(sorted({*self.holds, *causes})))

    def without(self, gone: Gone) -> "Mark":
        return self._replace(gone=tuple(other for other in self.gone if other != gone))

    def settling(self, gone: Gone) -> "Mark":
        """The mark without this removal, which no clone may then add again."""
        return self.without(gone)._replace(holds=tuple(sorted({*self.holds, gone.key})))

    def without_names(self, is_unwanted: Callable[[str], bool]) -> "Mark":
        """The mark without such new names and settled names, which the claim itself may not hold."""
        gone = (gone._replace(new_name="") if is_unwanted(gone.new_name) else gone for gone in self.gone)
        return Mark(tuple(gone), self.rests_on, tuple(name for name in self.holds if not is_unwanted(name)))

    def attributes(self) -> dict[str, str]:
        return {
            "gone": "; ".join(" ".join(filter(None, gone)) for gone in self.gone),
            "rests_on": ",".join(self.rests_on),
            "holds": ",".join(self.holds),
        }


UNMARKED = Mark()


def take_mark(values: dict[str, str]) -> Mark:
    """Remove a mark's attributes from `values`. One in another form stays there, as an unknown attribute."""
    if values.keys().isdisjoint(("gone", "rests_on", "holds")):
        return UNMARKED
    gone = [_GONE.fullmatch(item) for item in values.get("gone", "").split("; ")]
    if all(gone):
        del values["gone"]
    else:
        gone = []

    def items(key: str, pattern: str) -> tuple[str, ...]:
        listed = values.get(key, "").split(",")
        return tuple(values.pop(key).split(",")) if all(re.fullmatch(pattern, i) for i in listed) else ()

    return Mark(
        tuple(Gone(*match.groups("")) for match in gone if match),
        items("rests_on", "[0-9a-z]{10}"),
        items("holds", rf"{NAME}(?::[0-9a-f]+)?"),
    )


def merge_marks(base: Mark, ours: Mark, theirs: Mark) -> Mark:
    """What either side settled stays settled. Of two commits for one name, both clones choose the same."""
    holds = {*ours.holds, *theirs.holds} - (set(base.holds) - (set(ours.holds) & set(theirs.holds)))
    dropped = set(base.gone) - (set(ours.gone) & set(theirs.gone))
    by_name = {
        gone.name: gone
        for gone in sorted({*ours.gone, *theirs.gone} - dropped)
        if not holds & {gone.name, gone.key}
    }
    rests_on = (theirs if ours.rests_on == base.rests_on else ours).rests_on
    return Mark(tuple(by_name.values()), tuple(sorted(set(rests_on) - holds)), tuple(sorted(holds)))


def notice(reason: str) -> str:
    return f"**(Outdated: {reason}.)**"


def without_notice(text: str) -> str:
    return _NOTICE.sub("", text) if "(Outdated: " in text else text
