"""An operation is defined once, and every adapter derives its interface from that definition."""

import graphlib
import inspect
import json
import pickle
import subprocess
import sys
from collections.abc import Sequence
from typing import Annotated, get_type_hints
from unittest import mock

import grimp
import pytest
from mcp_calls import call_tool
from support import open_workspace

from brain import Memory, operations
from brain.http.api import Api
from brain.mcp.server import Tools
from brain.operations import Limits, ToolSpec, Workspace, operation


@operation("reads", tool=ToolSpec("Repeat a word"), examples=["brain repeat-word hi"])
def repeat_word(
    workspace: Workspace,
    word: Annotated[str, "Any word."],
    *,
    times: Annotated[int, "How often.", Limits(tool=(1, 3), http=(1, 5))] = 2,
    then: Sequence[str] = (),
) -> list[str]:
    """Repeat a word after the owner's name."""
    return [workspace.policy().owner, *[word] * times, *then]


@repeat_word.text
def _one_line(workspace: Workspace, words: list[str]) -> list[str]:
    return [" ".join(words)]


@operation("destroys")
def shred(workspace: Workspace) -> str:
    """Pretend to write."""
    return "Shredded."


@pytest.fixture
def toy(monkeypatch, tmp_path, home):
    """A memory whose class has one more entry, as brain/operations.py would list it."""
    monkeypatch.setattr(operations, "ENTRIES", list(operations.ENTRIES))

    class ToyMemory(Memory):
        repeat_word = operations.register(lambda: repeat_word, "mcp", "http", "cli")

    with ToyMemory.create(tmp_path / "toy", owner="Ines") as memory:
        yield memory


def listed(memory, *, read_only):
    tools = Tools(open_workspace(memory), read_only=read_only, all_tools=True)
    return {tool.name: tool for tool in tools.listing()}


def test_one_entry_gives_a_method_a_tool_a_route_and_a_command(toy, cli):
    assert toy.repeat_word("hi", times=7) == ["Ines", *["hi"] * 7]
    assert toy.repeat_word.__doc__ == "Repeat a word after the owner's name."
    assert str(inspect.signature(toy.repeat_word)).startswith("(word: str, *, times: int = 2, then:")

    tool = listed(toy, read_only=True)["repeat_word"]
    assert (tool.title, tool.annotations.read_only_hint) == ("Repeat a word", True)
    assert tool.input_schema["required"] == ["word"]
    assert tool.input_schema["properties"]["times"] == {
        "type": "integer",
        "description": "How often. Up to 3. Default: 2.",
    }
    assert "Ines hi hi bye" in call_tool(toy, "repeat_word", {"word": "hi", "then": ["bye"]})
    assert "`times` must be from 1 to 3, not 4." in call_tool(toy, "repeat_word", {"word": "hi", "times": 4})

    api = Api(open_workspace(toy))
    assert "/v1/repeat_word" in [route.path for route in api.routes()]
    assert json.loads(api.answer("repeat_word", b'{"word": "hi", "times": 4}').body) == ["Ines", *["hi"] * 4]
    assert api.answer("repeat_word", b'{"word": "hi", "times": 6}').status_code == 400

    command = ("--memory", toy.path, "repeat-word")
    assert cli(*command, "hi", "--then", "a", "--then", "b").out == "Ines hi hi a b\n"
    assert cli(*command, "hi", "--times", "1", "--json").json == ["Ines", "hi"]
    assert all(text in cli(*command, "--help").out for text in ("How often.", "brain repeat-word hi"))


def test_an_operation_that_writes_cannot_be_a_route(toy):
    operations.register(lambda: shred, "http")
    with pytest.raises(TypeError, match="shred writes"):
        Api(open_workspace(toy))


def test_a_package_adds_tools_by_an_entry_point(memory, tmp_path, monkeypatch, caplog):
    package = tmp_path / "site"
    (package / "weather-1.0.dist-info").mkdir(parents=True)
    (package / "weather-1.0.dist-info/METADATA").write_text("Name: weather\nVersion: 1.0\n")
    (package / "weather-1.0.dist-info/entry_points.txt").write_text(
        "[brain.mcp_tools]\nbroken = weather_tools:MISSING\nweather = weather_tools:TOOLS\n"
    )
    (package / "weather_tools.py").write_text(
        "from brain.operations import Workspace, operation\n"
        "def forecast(workspace: Workspace, city: str) -> str:\n"
        "    'Tomorrow in a city.'\n"
        "    return f'Rain in {city}, {workspace.agent}.'\n"
        "TOOLS = [operation('reads')(forecast), operation('reads', name='search')(forecast)]\n"
    )
    monkeypatch.syspath_prepend(package)

    assert "Rain in Oslo, helper." in call_tool(memory, "forecast", {"city": "Oslo"})
    assert "query" in listed(memory, read_only=False)["search"].input_schema["properties"]
    assert "forecast" not in listed(memory, read_only=True)
    assert "weather_tools:MISSING" in caplog.text


def test_every_method_has_a_docstring_and_takes_self():
    for name in vars(operations.Operations):
        if not name.startswith("_"):
            method = getattr(Memory, name)
            assert (method.__name__, next(iter(inspect.signature(method).parameters))) == (name, "self")
            assert method.__doc__, name


def test_a_mock_of_memory_checks_arguments_as_the_methods_do(toy):
    fake = mock.create_autospec(type(toy), instance=True)
    fake.repeat_word("hi", times=3)
    fake.status()
    fake.repeat_word.assert_called_once_with(word="hi", times=3)
    with pytest.raises(TypeError, match="word"):
        fake.repeat_word()
    with mock.patch.object(Memory, "search", autospec=True, return_value=[]) as search:
        assert toy.search("tea") == []
    search.assert_called_once_with(toy, "tea")


def test_a_method_has_type_hints_and_source_and_can_be_pickled(toy):
    """Agent frameworks make a tool from a method's hints, and process pools pickle it."""
    hints = {"word": str, "times": int, "then": Sequence[str], "return": list[str]}
    assert get_type_hints(toy.repeat_word) == hints
    assert "*[word] * times" in inspect.getsource(toy.repeat_word)
    assert pickle.loads(pickle.dumps(Memory.search)) is Memory.search


def test_importing_memory_loads_no_operation():
    program = "import sys; from brain import Memory; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"pydantic", "dream", "sandbox", "brain.ops.search", "brain.store.git"} & {*loaded.split()}


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count."""
    graph = grimp.build_graph("brain", "dream", "sandbox", "evals", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
