"""Generates a repository whose code is removed, renamed and moved, and claims about that code."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from brain.store.git import Git

SAID = "2026-03-10T09:00:00Z"
_SAID_AT = 1773133200
_DAY = 86_400

# A function, a type, a constant and a comment.
_LANGUAGES = {
    "py": ("def {}(order):\n    return order + {}\n", "class {}:\n    size = {}\n", "{} = {}\n", "# {}\n"),
    "rb": ("def {}(order)\n  order + {}\nend\n", "class {}\n  SIZE = {}\nend\n", "{} = {}\n", "# {}\n"),
    "ts": (
        "export const {} = (order: number) => order + {};\n",
        "export interface {} {{\n  size: {};\n}}\n",
        "export const {}: number = {};\n",
        "/**\n * {}\n */\n",
    ),
    "go": (
        "func (s *Shop) {}(order int) int {{\n\treturn order + {}\n}}\n",
        "type {} struct {{\n\tsize [{}]int\n}}\n",
        "const (\n\t{} = {}\n)\n",
        "// {}\n",
    ),
    "rs": (
        "pub fn {}(order: u32) -> u32 {{\n    order + {}\n}}\n",
        "pub struct {} {{\n    size: [u8; {}],\n}}\n",
        "static {}: u32 = {};\n",
        "/// {}\n",
    ),
    "java": (
        "    public static List<Item> {}(int order) {{\n        return items(order + {});\n    }}\n",
        "final class {} {{\n    int size = {};\n}}\n",
        "    private static final int {} = {};\n",
        "/* {} */\n",
    ),
    "c": (
        "static int\n{}(int order)\n{{\n    return order + {};\n}}\n",
        "typedef struct {{\n    int size[{1}];\n}} {0};\n",
        "#define {} {}\n",
        "/* {} */\n",
    ),
}
_VERBS = "load parse merge round fetch queue audit price split check sign cache route score print trim"
_NOUNS = "cart invoice refund parcel coupon ledger stock basket tariff vendor receipt wallet label batch"
_ENDS = "total rows limit state entry index draft field token range notes rules count page window plan"
_WORDINGS = {
    "function": (
        "`{name}()` must be called before the order is saved.",
        "Totals come from {name}, which ignores the currency.",
        "A second call to `shop.{name}(order)` charges the customer twice.",
        "The slow part of checkout is {name}().",
        "`{name}` in `{file}` is not safe to call from two threads.",
    ),
    "type": (
        "Orders are held in a `{name}`.",
        "{name}'s size is fixed at start-up.",
        "Mock `{name}` in tests.",
    ),
    "constant": ("Raise `{name}` if imports time out.", "With {name}=0, nothing is retried."),
    "file": (
        "Prices are worked out in `{path}`.",
        "Edit {file} to add a courier, then restart.",
        "Run `tools/run {path} --fast` before a release.",
        "The bug was at `{tail}:42`, where the list is sorted.",
        "The entry point is `./{path}`.",
    ),
    "folder": ("Everything under `{folder}/` is generated.", "Fixtures match `{folder}/*`."),
}
# Each fate, and whether a claim about it should be marked.
FATES = {
    "deleted": True,
    "renamed": True,
    "left in a comment and the changelog": True,
    "deleted by a merge": True,
    "deleted by a squash": True,
    "merged after the claim, then deleted": True,
    "untouched": False,
    "edited": False,
    "moved to another file": False,
    "deleted on another branch": False,
    "deleted in the working tree": False,
    "only ever on another branch": False,
    "deleted before the claim": False,
    "deleted and restored": False,
    "never there": False,
    "a library's, no longer used": False,
}
_IDENTIFIERS_ONLY = (
    "left in a comment and the changelog",
    "moved to another file",
    "a library's, no longer used",
)

Files = Mapping[str, str | None]


@dataclass(frozen=True, slots=True)
class Case:
    text: str
    fate: str


class _History:
    """Commits for `git fast-import`, at times that are given in days after the claims."""

    def __init__(self) -> None:
        self._commits: list[tuple[float, str, Files, str]] = []

    def add(self, day: float, branch: str, files: Files, merges: str = "") -> None:
        self._commits.append((day, branch, files, merges))

    def stream(self) -> Iterator[bytes]:
        started = {"main"}
        for number, (day, branch, files, merges) in enumerate(
            sorted(self._commits, key=lambda item: item[0])
        ):
            lines = [
                f"commit refs/heads/{branch}",
                f"committer A <a@example.invalid> {int(_SAID_AT + day * _DAY)} +0000",
                f"data <<END\nChange {number}\nEND",
                *(["from refs/heads/main"] if branch not in started else []),
                *([f"merge refs/heads/{merges}"] if merges else []),
            ]
            started.add(branch)
            for path, text in files.items():
                lines.append(f"D {path}" if text is None else f"M 644 inline {path}\ndata <<END\n{text}END")
            yield "\n".join((*lines, "", "")).encode()


def generate(folder: Path, claims: int, other_files: int, seed: int) -> list[Case]:
    """Leaves a side branch checked out, with uncommitted deletions."""
    rng, history = random.Random(seed), _History()
    names = [(verb, noun, end) for verb in _VERBS.split() for noun in _NOUNS.split() for end in _ENDS.split()]
    rng.shuffle(names)
    first: dict[str, str | None] = {
        f"vendor/part{number // 50}/file{number}.py": f"def helper{number}(x):\n    return x\n" * 20
        for number in range(other_files)
    }
    cases, dirty = [], []
    changelog = ""
    for number, words in enumerate(names[:claims]):
        fate = list(FATES)[number % len(FATES)]
        kind = rng.choice(list(_WORDINGS)[: 3 if fate in _IDENTIFIERS_ONLY else None])
        thing = _Thing(rng, kind, words, number)
        there, gone, day, side = thing.files(), thing.removed(), rng.uniform(1, 20), f"side{number}"
        steps: dict[str, list[tuple[float, str, Files]]] = {
            "deleted": [(day, "main", gone)],
            "renamed": [(day, "main", thing.renamed())],
            "left in a comment and the changelog": [(day, "main", thing.removed(commented=True))],
            "deleted by a merge": [(rng.uniform(-3, day), side, gone)],
            "deleted by a squash": [(rng.uniform(-3, day), side, gone), (day, "main", gone)],
            "merged after the claim, then deleted": [
                (-1, side, there),
                (0.5, "main", there),
                (day, "main", gone),
            ],
            "edited": [(day, "main", thing.files(value=7))],
            "moved to another file": [(day, "main", thing.moved())],
            "deleted on another branch": [(day, "work", gone)],
            "only ever on another branch": [(-1, side, there), (day, side, gone)],
            "deleted before the claim": [(-day, "main", gone)],
            "deleted and restored": [(day, "main", gone), (day + 1, "main", there)],
            "a library's, no longer used": [(-25, "main", thing.used()), (day, "main", gone)],
        }
        for step in steps.get(fate, ()):
            history.add(*step)
        if fate == "deleted by a merge":
            history.add(day, "main", gone, merges=side)
        if fate.startswith("left in"):
            changelog += f"- Removed `{thing.name}`.\n"
        if fate == "deleted in the working tree":
            dirty.append(thing.path)
        is_there_at_first = not fate.startswith(("merged after", "only ever", "never", "a library"))
        first |= there if is_there_at_first else {}
        cases.append(Case(thing.sentence(rng), fate))
    history.add(-30, "main", first)
    history.add(21, "main", {"CHANGELOG.md": changelog})
    history.add(-2, "work", {"TODO": "Tidy up.\n"})
    folder.mkdir()
    with Git(folder, folder / ".git") as git:
        git.run("init", "--initial-branch=work")
        git.stream(("fast-import", "--quiet"), history.stream())
        git.run("reset", "--hard")
    for path in dirty:
        (folder / path).unlink()
    return cases


def commit(folder: Path, files: Files, day: float) -> None:
    """Add a commit to the main branch."""
    history = _History()
    history.add(day, "main", files)
    piece = next(history.stream()).replace(b"\nEND\n", b"\nEND\nfrom refs/heads/main^0\n", 1)
    with Git(folder) as git:
        git.stream(("fast-import", "--quiet"), [piece])


class _Thing:
    """A function, type, constant, file or folder, in a file of its own beside other code."""

    def __init__(self, rng: random.Random, kind: str, words: tuple[str, ...], number: int) -> None:
        self._kind, self._number = kind, number
        self._language = rng.choice(list(_LANGUAGES))
        self._is_path = kind in ("file", "folder")
        self.name = self._spelled(words)
        self._new_name = self._spelled((*words, "new"))
        self._folder = f"{rng.choice(('src', 'lib/core', 'app/internal'))}/{words[1]}{number}"
        self.path = f"{self._folder}/{words[0]}_{words[1]}{number}.{self._language}"

    def _spelled(self, words: tuple[str, ...]) -> str:
        if self._kind == "constant":
            return "_".join(words).upper()
        if self._kind != "type" and self._language in ("py", "rb", "rs", "c"):
            return "_".join(words)
        camel = "".join(word.title().replace("_", "") for word in words)
        return camel if self._kind == "type" else camel[0].lower() + camel[1:]

    def _code(self, name: str | None, value: int = 1, more: str = "") -> str:
        templates = _LANGUAGES[self._language]
        others = (templates[0].format(f"step{self._number}x{index}", index) for index in range(6))
        own = templates[{"type": 1, "constant": 2}.get(self._kind, 0)].format(name, value) if name else ""
        return "\n".join((*others, own, more))

    def files(self, value: int = 1) -> Files:
        return {self.path: self._code(self.name, value)}

    def used(self) -> Files:
        return {self.path: self._code(None, more=f"    send(lib.{self.name});\n")}

    def removed(self, *, commented: bool = False) -> Files:
        comment = _LANGUAGES[self._language][3].format(f"This replaces {self.name}.") * commented
        return {self.path: None if self._is_path else self._code(None, more=comment)}

    def renamed(self) -> Files:
        if not self._is_path:
            return {self.path: self._code(self._new_name)}
        moved = f"{self._folder}/new{self._number}.{self._language}"
        if self._kind == "folder":
            moved = self.path.replace(self._folder, f"new{self._number}")
        return {self.path: None, moved: self._code(self.name)}

    def moved(self) -> Files:
        return {**self.removed(), f"shared/part{self._number}.{self._language}": self._code(self.name)}

    def sentence(self, rng: random.Random) -> str:
        *_, parent, file = self.path.split("/")
        return rng.choice(_WORDINGS[self._kind]).format(
            name=self.name, path=self.path, file=file, tail=f"{parent}/{file}", folder=self._folder
        )
