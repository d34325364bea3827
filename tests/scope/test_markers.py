"""Plants a marker word in each project, runs random operations, and checks that no reader leaks one.

Readers are discovered from the product, and take their arguments by name from `samples`. So a new method,
command, tool or route is tested unless it is added to `OWNER_ONLY`, and fails here if it needs a new sample.
"""

import contextlib
import inspect
import json
import random
import re
import sys
from pathlib import Path

import pytest
from clones import published
from dream_script import approve, quote_the_user, role, write
from host_logs import shell, write_log
from in_process import brain
from mcp_calls import call_tool
from model_server import ModelServer, call, calls, fail
from seeding import seeded
from support import git, imported, open_workspace, session

from brain import BrainError, Memory
from brain.hooks import push
from brain.hooks.session_start import start_context
from brain.http.api import Api
from brain.mcp import server
from brain.progress import silent
from brain.settings import store_setting
from brain.store.git import Git
from brain.store.ledger import Unrecorded
from dream import own_agent
from dream.agent.write_args import NewClaim, NewPage, Source, Summary, Writes
from dream.backlog import BacklogFilter
from sandbox.exploring.read_tools import read_tools
from sandbox.memory_tool import BrainMemoryTool

MARKERS = {"shop": "quokka", "blog": "narwhal", "axolotl-works": "axolotl", None: "pangolin"}
# Even its name is a marker.
PRIVATE, FORGOTTEN = "axolotl-works", "tardigrade"
_ANY_MARKER = re.compile("|".join((*MARKERS.values(), FORGOTTEN)), re.IGNORECASE)

# The owner's maintenance commands, which see the whole memory. `OPERATIONS` has those that change it.
OWNER_ONLY = {
    *("init", "create", "open", "close", "within", "setup", "demo", "config", "set_policy", "completion"),
    *("import", "import_paths", "sources", "remove_source", "connect", "disconnect", "connector", "watch"),
    *("forget", "sync", "settle", "undo", "lint", "doctor", "reindex", "eval", "datalog", "dream"),
    *("set_private", "merge_projects", "project private", "project merge", "add_rules", "rules add"),
    *("remove_rules", "rules remove"),
}
# An agent may try any command in its shell. Each is run with its required arguments, and with these.
MORE_ARGUMENTS = {
    "config get": ["private", "import.exclude_projects"],
    "config set": ["private []"],
    "connect": ["claude-code --dry-run", "codex --dry-run", "other"],
    "connector add": ["more --folder ."],
    "disconnect": ["claude-code --dry-run"],
    "dream": [
        *("--dry-run", "--project nowhere", "--estimate --project nowhere", "--estimate", "--json"),
        *("--engine command", "--engine anthropic --model scripted --fleet fleet.txt --workers 1"),
    ],
    "dream begin": ["--json"],
    "eval replay": ["--trial"],
    "forget": ["--project nowhere", "--text layout --dry-run"],
    "hook": ["status"],
    "dream background": ["--on"],
    "eval repeats": ["--workspace repeats"],
    "import": ["--discover"],
    "rules add": ["rules.dl --name axolotl", "constraint.dl"],
    "rules remove": ["axolotl", "rules"],
    "setup": ["--yes --no-connect --no-schedule"],
    "sources exclude": ["--project more"],
    "sources include": ["--project more"],
    "undo": ["HEAD~99"],
}
# A benchmark that generates its own data runs at its smallest size.
SMALLEST = {"eval outdated": ["--claims", "16", "--files", "1"]}
# Too slow to run: `mcp` and `serve` are covered through what they serve, and the rest use other data.
NOT_RUN = {
    *("mcp", "serve", "demo", "eval suite", "eval speed", "eval cold", "eval scale", "eval access"),
    *("eval datalog", "eval redaction", "eval investigate", "eval personas"),
    *("eval ablate", "eval qa", "eval import"),
}
# These do not return. `read_everything` calls what they serve.
SERVERS = {"mcp", "serve", "hook", "view"}

# An agent that files all it can see of the stage under one heading, and leaves a copy for the test.
COMMAND = r"""
import pathlib, re, subprocess, sys
prompt = sys.stdin.read()
if "verdicts" in prompt and not pathlib.Path("digests").is_dir():
    import json
    ids = re.findall(r'^\{"id": "(\w+)"', prompt, re.M)
    verdicts = [dict(id=i, supported=True, consistent=True, reason="") for i in ids]
    sys.exit(print(json.dumps({"verdicts": verdicts})))
files = [file for file in pathlib.Path().rglob("*") if file.is_file()]
with open(sys.argv[1], "a", encoding="utf-8") as seen:
    seen.write(prompt + "".join(f"{file}\n{file.read_text('utf-8')}" for file in files) + "\0")
page = pathlib.Path("knowledge/entities/ada.md")
page.parent.mkdir(parents=True, exist_ok=True)
text = page.read_text("utf-8") if page.exists() else "---\ntitle: Ada\ntype: entity\n---\n"
for file in (file for file in files if file.name == "transcript.md"):
    said = re.search(r"I prefer the (\w+) layout", file.read_text("utf-8"))
    (file.parent / "summary.md").write_text(f"---\ntitle: On {said[1] if said else 'things'}\n---\n", "utf-8")
    if said and "already holds" not in prompt:
        cite = f'[cite:{file.parent.name}#t1 "{said[0]}"]'
        text += f"\n## Of {said[1]}\n- Ada prefers the {said[1]} layout. {cite} <!-- kind=preference -->\n"
page.write_text(text, "utf-8")
"""


def markers_in(text):
    return set(map(str.lower, _ANY_MARKER.findall(text)))


def pushed(root, folder):
    """What the hooks add to prompts and commands that ask for each marker."""
    return "".join(
        push.for_prompt(root, folder, f"Do I prefer the {marker} layout?", Unrecorded())
        + push.for_tool(root, folder, "Bash", {"command": f"make {marker}"}, Unrecorded())
        for marker in (*MARKERS.values(), FORGOTTEN)
    )


def assert_one_place(text):
    """Text shown to a Dream may have the marker of only one project, and no forgotten text."""
    assert len(markers_in(text)) <= 1 and FORGOTTEN not in text, _excerpts(text, markers_in(text))


def _excerpts(text, markers):
    return [
        excerpt for marker in markers for excerpt in re.findall(f"(?is).{{0,150}}{marker}.{{0,80}}", text)[:1]
    ]


class World:
    def __init__(self, folder, home, rng, monkeypatch):
        self.folder, self.rng, self.monkeypatch, self.count = folder, rng, monkeypatch, 0
        self.memory, self.clone = Memory.create(folder / "memory", owner="Ada"), None
        self.folders = {place: folder / place if place else home for place in MARKERS}
        self.sessions = {place: [] for place in MARKERS}
        for place in filter(None, MARKERS):
            git(folder, "init", "--quiet", place)
        for place in MARKERS:
            self.talk(place)
        doomed = write_log(folder, "doomed", self.folders["shop"], f"I prefer the {FORGOTTEN} layout.")
        self.memory.import_paths([doomed])
        self.memory.set_private(self.folders[PRIVATE])
        self.memory.dream()
        self.memory.forget(session="doomed")

    def place(self):
        return self.rng.choice(list(MARKERS))

    def within(self, place, **options):
        return self.memory.within(self.folders[place], **options)

    def talk(self, place=...):
        place, self.count = self.place() if place is ... else place, self.count + 1
        marker, name, day = MARKERS[place], f"talk{self.count}", f"2026-03-{self.count:02}"
        said = [f"I prefer the {marker} layout.", ("assistant", f"The {marker} layout is in place.")]
        said += [f"Always check the {marker} layout before pushing.", f"I work at {marker.title()}."]
        if place:
            work = shell(f"make test-{marker}", f"The {marker} layout passed.")
            self.memory.import_paths(
                [write_log(self.folder, name, self.folders[place], *said, *work, day=day)]
            )
        else:
            imported(self.memory, session(name, *said, started=day, title=f"My {marker} layout"))
        self.sessions[place].append(name)

    def remember(self):
        place = self.place()
        self.within(place).remember(
            f"The {MARKERS[place]} layout is number {self.rng.randrange(99)}.",
            subject=self.rng.choice([None, "Layout", "owner", f"{MARKERS[place]} layout"]),
            facts=[f"layout({MARKERS[place]})"],
            agent=self.rng.choice([None, "helper"]),
        )

    def keep_a_note(self):
        place = self.place()
        note = {"command": "create", "path": f"/memories/{MARKERS[place]}{self.rng.random()}.md"}
        BrainMemoryTool(self.within(place)).call(note | {"file_text": f"The {MARKERS[place]} layout."})

    def set_rules(self):
        place = self.rng.choice(list(filter(None, MARKERS)))
        rules = {"name": MARKERS[place], "text": f"{MARKERS[place]}(X) :- layout(X)."}
        call_tool(self.within(place), "set_rules", rules)

    def dream_offline(self):
        self.memory.dream()

    def _writes(self, text):
        """Valid claims on a shared page and a new page, and every kind of claim that crosses projects."""
        [place] = [place for place, marker in MARKERS.items() if marker in markers_in(text)] or [None]
        marker, other = MARKERS[place], self.rng.choice([other for other in MARKERS if other != place])
        own = {"session": self.sessions[place][-1], "quote": f"I prefer the {marker} layout"}
        foreign = {"session": self.sessions[other][-1], "quote": "I prefer the"}
        claim = {"text": f"Ada prefers the {marker} layout.", "kind": "preference", "evidence": [own]}
        claim["applies"] = [f"make {marker}", "prefer a layout"]
        pages = [{"title": f"The {marker} plan", "type": "concept"}, {"title": "Layout", "aliases": [marker]}]
        claims = [
            claim | {"page": "Layout", "section": f"On {marker}", "topic": marker},
            claim | {"page": f"The {marker} plan"},
            claim | {"page": "owner", "evidence": [own, foreign]},
            claim | {"page": "shop", "project": self.folders["shop"].as_posix()},
            claim | {"topic": "all projects"},
            {"text": f"See [[the-{marker}-plan]].", "page": "owner"},
        ]
        return {"pages": pages, "claims": self.rng.sample(claims, 4)}

    def dream_with_a_model(self):
        def reply(request):
            assert_one_place(request.text)
            if role(request) != "author":
                return approve(request) if role(request) == "review" else quote_the_user(request)
            if request.step or "The gate has findings" in request.text:
                return write(**self._writes(request.text), done=True) if request.step == 1 else "Finished."
            looks = [call("grep", pattern="layout"), call("search", query="layout"), call("log")]
            return calls(
                *looks, call("read", path="knowledge/index.md"), call("query", goal="works_at(P, X)")
            )

        with ModelServer(reply) as model:
            self.monkeypatch.setenv("ANTHROPIC_API_KEY", model.key)
            self.monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url_for("anthropic"))
            assert not self.memory.dream(engine="anthropic", model="scripted").stopped

    def dream_with_a_command(self):
        script, seen = self.folder / "agent.py", self.folder / "seen"
        script.write_text(COMMAND, encoding="utf-8")
        seen.write_text("", encoding="utf-8")
        store_setting("command.run", [sys.executable, "-S", str(script), str(seen)])
        assert not self.memory.dream(engine="command").stopped
        for run in seen.read_text(encoding="utf-8").split("\0"):
            assert_one_place(run)

    def dream_by_hand(self):
        with Git(self.memory.path) as repository:
            begun = own_agent.begin_briefed(repository, 5, silent, BacklogFilter(redo=True))
            if not begun.stage.sessions:
                own_agent.abort(repository)
                return
            writes = self._writes(files_in(begun.stage.folder))
            claims = [
                NewClaim(**claim | {"evidence": [Source(**source) for source in claim.get("evidence", ())]})
                for claim in writes["claims"]
            ]
            summaries = [Summary(waiting.id, "A talk") for waiting in begun.stage.sessions]
            pages = [NewPage(**page) for page in writes["pages"]]
            report, _ = own_agent.write(repository, Writes(pages, summaries, claims))
            assert_one_place(begun.brief + report + files_in(begun.stage.folder))
            own_agent.commit(repository, silent, partial=True)

    def sync(self):
        """Sync, then continue in the other clone, which has none of this clone's caches."""
        self.clone = self.clone or published(self.memory)[1]
        self.memory.sync()
        self.clone.sync()
        self.memory, self.clone = self.clone, self.memory

    def undo(self):
        if self.memory.log(limit=1)[0].operation not in ("config", "import", "forget"):
            with contextlib.suppress(BrainError):
                self.memory.undo(self.memory.log(limit=1)[0].commit)

    def rename_a_page(self):
        pages = sorted(self.memory.path.glob("knowledge/*/*.md"))
        if pages:
            self.count += 1
            path = self.rng.choice(pages).relative_to(self.memory.path).as_posix()
            self.memory.rename(path, f"Page {self.count}")

    def change_a_remote(self):
        place = self.rng.choice(list(filter(None, MARKERS)))
        address = f"https://example.invalid/team{self.rng.randrange(999)}/{place}.git"
        git(self.folders[place], "config", "remote.origin.url", address)
        self.talk(place)

    def move_a_checkout(self):
        place = self.rng.choice(list(filter(None, MARKERS)))
        self.folders[place] = self.folders[place].rename(self.folder / f"moved{self.rng.randrange(10**6)}")

    def retract(self):
        if claims := self.memory.claims():
            self.memory.retract(self.rng.choice(claims).id)

    def edit_by_hand(self):
        for place in filter(None, MARKERS):
            for page in self.memory.path.glob(f"knowledge/projects/{place}.md"):
                with page.open("a", encoding="utf-8") as stream:
                    stream.write(f"\n## Conventions\n\nKeep the {MARKERS[place]} layout.\n")


ENGINES = [World.dream_with_a_model, World.dream_with_a_command, World.dream_by_hand, World.dream_offline]
OPERATIONS = [
    *(World.talk, World.remember, World.remember, World.keep_a_note, World.set_rules, World.sync, World.undo),
    *(World.rename_a_page, World.change_a_remote, World.move_a_checkout, World.retract, World.edit_by_hand),
]


def files_in(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file() and file.suffix != ".lock")
    return "".join(f"{file}\n{file.read_text('utf-8', 'replace')}" for file in files if file.suffix != ".js")


def samples(world, folder):
    """Argument values by parameter name. They name items from any project, but contain no marker."""
    rng, root = world.rng, world.memory.path
    files = sorted(file.relative_to(root).as_posix() for file in root.glob("[!.]*/**/*.md"))
    files = [file for file in files if not markers_in(file)]
    page = rng.choice([file for file in files if file.startswith("knowledge/")])
    claim = rng.choice(world.memory.claims(all=True)).id
    name = rng.choice(world.sessions[world.place()])
    return {
        **dict.fromkeys(("query", "question", "need", "words", "pattern"), "layout"),
        **dict.fromkeys(("target", "source", "claims"), claim),
        "page": page,
        "path": rng.choice(files),
        "names": [rng.choice(files), name],
        "session": name,
        "goal": "works_at(P, X)",
        "fact": "layout(none)",
        "remove": [claim],
        "since": "HEAD~3",
        "commit": f"HEAD~{rng.randrange(4)}",
        "folder": folder,
        "text": "Nothing of note.",
        "name": "mine",
        "title": "Renamed",
        "all": True,
        "transcripts": True,
    }


_OPTIONAL = ("question", "commit", "all", "transcripts", "names")


def arguments_for(operation, required, optional, values):
    """A parameter that has no sample fails the test, unless it has a default."""
    wanted = {"changes": ["since"], "what_if": ["remove"], "retract": ["target"]}.get(operation, [])
    return {name: values[name] for name in (*required, *wanted, *(set(optional) & set(_OPTIONAL)))}


def python_calls(memory, values):
    for name, method in inspect.getmembers(memory, callable):
        if name.startswith("_") or name in OWNER_ONLY or name in CHANGES:
            continue
        parameters = inspect.signature(method).parameters.values()
        required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        optional = [parameter.name for parameter in parameters if parameter.default is not parameter.empty]
        try:
            yield f"Memory.{name}", repr(method(**arguments_for(name, required, optional, values)))
        except BrainError as error:
            yield f"Memory.{name}", str(error)
    yield "export", files_in(values["folder"])


# Each is tried by an agent on what is not its own, in `test_scope.py`. Here they would leave nothing to read.
CHANGES = {"pin", "promote", "retract", "alias", "rename", "merge", "page", "set_rules"}
CHANGES |= {
    "confirm",
    "decide",
    "reword",
    *(f"inbox {word}" for word in ("keep", "reword", "drop", "pin", "promote")),
}


def tool_calls(memory, values):
    listed = server.Tools(open_workspace(memory), read_only=False, all_tools=True).listing()
    for name, schema in ((tool.name, tool.input_schema) for tool in listed if tool.name not in CHANGES):
        # Asking for a Dream is asking for all projects. `dream_by_hand` checks what one is shown.
        if not name.startswith("dream_") or name == "dream_read":
            arguments = arguments_for(name, schema.get("required", ()), schema["properties"], values)
            yield f"mcp {name}", call_tool(memory, name, arguments)
    with open_workspace(memory).tree() as tree:
        for tool in read_tools(tree):
            arguments = arguments_for(
                tool.name, tool.schema.get("required", ()), tool.schema["properties"], values
            )
            with contextlib.suppress(BrainError):
                yield f"tool {tool.name}", tool.run(arguments)
        yield "every file", "".join(f"{path}\n{tree.read(path).decode()}" for path in tree.paths())
    for path in ("", "/knowledge/index.md"):
        yield "memory tool", BrainMemoryTool(memory).call({"command": "view", "path": f"/memories{path}"})


def http_calls(memory, values):
    with contextlib.closing(Api(open_workspace(memory))) as api:
        for name in (route.path.removeprefix("/v1/") for route in api.routes()):
            body = {"search": ["query"], "context": ["question"], "fetch": ["names"], "recall": ["need"]}
            response = api.answer(name, json.dumps({key: values[key] for key in body.get(name, ())}).encode())
            assert response.status_code == 200, response.body
            yield f"http {name}", response.body.decode()


def all_commands(command=None, words=()):
    """Each command's words and required parameters. A group counts if it runs alone, as `dream` does."""
    from typer.main import get_command

    from brain.cli import program

    command = command or get_command(program.app)
    if not hasattr(command, "list_commands") or (words and command.invoke_without_command):
        yield words, [parameter.name for parameter in command.params if parameter.required]
    if hasattr(command, "list_commands"):
        context = command.make_context("brain", [], resilient_parsing=True)
        for name in command.list_commands(context):
            yield from all_commands(command.get_command(context, name), (*words, name))


def commands():
    """The commands that only read."""
    for words, required in all_commands():
        if (OWNER_ONLY | SERVERS | CHANGES).isdisjoint((words[0], " ".join(words))):
            yield words, required


def command_lines(world, place, values):
    """In an agent's shell. A working set is made first, and the others of its commands run inside it."""
    with world.monkeypatch.context() as patch:
        patch.setenv("CLAUDECODE", "1")
        patch.setenv("BRAIN_MEMORY", str(world.memory.path))
        folder = values["folder"].with_suffix(".set")
        values = values | {"folder": folder, "names": values["session"]}
        further = {
            ("what-if",): ["--remove", values["target"]],
            ("context",): ["layout"],
            ("inbox",): ["--all"],
        }
        for words, required in sorted(commands(), key=lambda command: command[0] != ("sandbox", "init")):
            inside = words[0] == "sandbox" and words[1] != "init"
            arguments = [*(values[name] for name in required), *further.get(words, ())]
            if words == ("publish",):
                arguments = [f"--{name}={values[name]}" for name in required]
            done = brain(*words, *arguments, cwd=folder if inside else world.folders[place])
            assert done.returncode in ((0,) if "init" in words else (0, 1)), done.stderr
            yield f"brain {' '.join(words)}", done.stdout + done.stderr
    yield "working set", files_in(folder)


def read_everything(world, place, all_projects):
    folder = world.folder / f"out{world.rng.randrange(10**9)}"
    memory, values = world.within(place, all_projects=all_projects), samples(world, folder)
    values |= {"project": world.folders[place or "shop"], "into": folder.with_suffix(".published")}
    values["into"].mkdir()
    yield from python_calls(memory, values)
    yield "published files", files_in(values["into"])
    yield from tool_calls(memory, values)
    yield from http_calls(memory, values)
    if not all_projects:
        yield from command_lines(world, place, values)


def check(outputs, allowed):
    seen = set()
    for reader, text in outputs:
        leaked = markers_in(text) - allowed
        assert not leaked, (reader, _excerpts(text, leaked))
        seen |= markers_in(text)
    assert seen == allowed


@pytest.mark.filterwarnings("ignore::UserWarning")
@seeded(2)
def test_no_marker_is_given_where_it_does_not_belong(seed, tmp_path, home, monkeypatch):
    rng = random.Random(seed)
    world = World(tmp_path, home, rng, monkeypatch)
    operations = [*ENGINES, *rng.sample(OPERATIONS, 7)]
    rng.shuffle(operations)
    for operation in operations:
        operation(world)
        for place, folder in world.folders.items():
            leaked = markers_in(text := start_context(world.memory.path, str(folder))) - {MARKERS[place]}
            assert not leaked, (operation.__name__, place, text)
            leaked = markers_in(text := pushed(world.memory.path, str(folder))) - {MARKERS[place]}
            assert not leaked, (operation.__name__, place, text)
    place, asker = world.place(), rng.choice(["shop", "blog", None])
    check(read_everything(world, place, all_projects=False), {MARKERS[place]})
    check(read_everything(world, asker, all_projects=True), {*MARKERS.values()} - {MARKERS[PRIVATE]})
    check([("a person", repr(world.memory.search("layout", limit=200)))], {*MARKERS.values()})


@pytest.fixture
def quoting_model():
    """A provider whose error quotes the request."""
    with ModelServer(lambda request: fail(401, f"Cannot read {MARKERS[PRIVATE]}.")) as model:
        yield model


def plant_private_name(world, home):
    """Put the private project's name everywhere outside the pages that a command might print."""
    marker, folder, memory = MARKERS[PRIVATE], world.folders[PRIVATE], world.memory
    world.talk(PRIVATE)
    with (memory.path / f"knowledge/projects/{PRIVATE}.md").open("a", encoding="utf-8") as page:
        page.write(f"\nSee [[{marker}-nowhere]].\n")
    inside = world.within(PRIVATE)
    inside.remember(f"The {marker} layout stays.", facts=[f"layout({marker})"])
    call_tool(inside, "set_rules", {"name": marker, "text": f"{marker}(X) :- layout(X)."})
    logs = home / ".claude/projects" / PRIVATE
    logs.mkdir(parents=True)
    log = write_log(logs, "late", folder, f"I prefer the {marker} layout.")
    memory.import_paths([logs], remember=True)
    (logs / f"{marker}.jsonl").write_text("{broken", encoding="utf-8")
    hook_input = json.dumps({"transcript_path": str(log), "session_id": "late", "cwd": str(folder)})
    for arguments in (
        ["hook", "session-end"],
        ["connector", "add", marker, "--folder", folder],
        ["sources", "exclude", folder / "secrets", "--project", f"{PRIVATE}-old"],
    ):
        assert brain("--memory", memory.path, *arguments, input=hook_input).returncode == 0
    (home / ".claude.json").write_text(json.dumps({"projects": {str(folder): {}}}), encoding="utf-8")
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f'[projects."{folder.as_posix()}"]\na = 1', encoding="utf-8")
    # An engine whose failure quotes what it was given.
    (home / "engine.py").write_text(f"raise SystemExit('{marker}')", encoding="utf-8")
    store_setting("command.run", [sys.executable, "-S", str(home / "engine.py")])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_command_in_an_agents_shell_shows_another_private_project(
    tmp_path, home, monkeypatch, quoting_model
):
    world = World(tmp_path, home, random.Random(0), monkeypatch)
    plant_private_name(world, home)
    here, values = world.folders["shop"], samples(world, tmp_path / "out")
    files = {"rules.dl": "seen(X) :- layout(X).", "constraint.dl": ":- layout(X).", "empty.json": "[]"}
    for name, text in (files | {"fleet.txt": str(world.memory.path)}).items():
        (here / name).write_text(text, encoding="utf-8")
    values |= {"names": values["session"], "file": "rules.dl", "files": "rules.dl", "path": "empty.json"}
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", quoting_model.key)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", quoting_model.url_for("anthropic"))
    leaks, commands = {}, {" ".join(words): required for words, required in all_commands()}
    assert {*MORE_ARGUMENTS, *SMALLEST, *NOT_RUN} <= {*commands}
    for command, required in commands.items():
        plain = [values.get(name, "nowhere") for name in required] + SMALLEST.get(command, [])
        variants = [plain, *map(str.split, MORE_ARGUMENTS.get(command, ()))]
        for arguments in () if command in NOT_RUN else variants:
            done = brain("--memory", world.memory.path, *command.split(), *arguments, cwd=here)
            text = done.stdout + done.stderr
            # An error may repeat a name that the agent typed.
            leaked = markers_in(text) & {MARKERS[PRIVATE], FORGOTTEN} - markers_in(str(arguments))
            if leaked:
                leaks[command, *arguments] = _excerpts(text, leaked)
    assert not leaks and quoting_model.requests
    assert [rules.name for rules in world.memory.rules() if rules.name == MARKERS[PRIVATE]]
