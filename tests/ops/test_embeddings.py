"""Hybrid search, and falling back to lexical search when the model or its runtime is missing."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from prebuilt import prebuilt_memory
from seeding import seeded
from support import brain, imported, session

from brain import Memory
from brain.search import model
from brain.search.embedding import VectorFile, Vectors
from brain.settings import SETTINGS, store_setting

POT = "I bought an Instant Pot and made chili in it."
OTHERS = ("My sister plays the violin.", "The train to Leeds was late.", "We repainted the garden fence.")


@pytest.fixture(scope="session")
def model_folder():
    pytest.importorskip("onnxruntime")
    try:
        return model.fetch(SETTINGS["search.model"].default, 120).tokenizer.parent
    except model.ModelError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")


@pytest.fixture
def warnings():
    return []


@prebuilt_memory
def with_sessions(memory):
    imported(memory, *(session(f"s{n}", text) for n, text in enumerate((*OTHERS, POT))))


@pytest.fixture
def filled(with_sessions, warnings):
    with Memory.open(with_sessions.path, warn=warnings.append) as opened:
        yield opened


@pytest.fixture
def with_model(filled, model_folder, monkeypatch):
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(model_folder))
    return filled


def test_meaning_finds_what_words_do_not(with_model, warnings):
    assert with_model.search("kitchen appliance") == with_model.search("kitchen appliance") == []
    assert len(warnings) == 1 and "lexical" in warnings[0]
    assert with_model.reindex().embedded == 4
    assert with_model.search("kitchen appliance")[0].text == POT
    assert with_model.search("kitchen appliance", mode="lexical") == []
    assert with_model.search("kitchen appliance", speaker="assistant") == []


def test_only_new_or_corrupt_content_is_embedded(with_model):
    with_model.reindex()
    imported(with_model, session("again", POT, "Something new"))
    assert with_model.reindex(embed=False).embedded == 0
    assert with_model.reindex().embedded == 1
    [file] = with_model.path.glob(".brain/vectors-*/*/turns.bin")
    file.write_bytes(file.read_bytes()[:-10])
    assert with_model.search("kitchen appliance")[0].text == POT
    assert [with_model.reindex().embedded for _ in range(2)] == [1, 0]


def test_a_dream_embeds_a_share_and_the_users_turns_first(with_model):
    imported(with_model, session("late", ("assistant", "A toaster browns bread."), started="2026-09-01"))
    store_setting("search.dream_passages", 0)
    with_model.dream()
    high_priority = {POT, *OTHERS, *(claim.text for claim in with_model.claims())}
    store_setting("search.dream_passages", len(high_priority))
    with_model.dream()
    query = {"query": "kitchen appliance", "area": "sessions", "without": ["citations"]}
    assert with_model.search(**query)[0].text == POT
    assert with_model.search(**query, speaker="assistant") == []
    with_model.dream()
    assert [hit.session for hit in with_model.search(**query, speaker="assistant")] == ["late"]


def test_a_missing_model_fails_nothing_and_is_mentioned_once(filled, warnings, monkeypatch, tmp_path):
    pytest.importorskip("onnxruntime")
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(tmp_path / "absent"))
    first, second = filled.dream(), filled.dream()
    assert first.commit and "not-embedded" in [warning.code for warning in first.warnings]
    assert second.warnings == ()
    assert filled.search("chili", mode="hybrid") == filled.search("chili", mode="hybrid") != []
    assert len(warnings) == 1


def test_without_onnxruntime_search_says_once_that_it_is_lexical(filled, cli, monkeypatch, tmp_path):
    def run(*arguments):
        result = cli("--memory", filled.path, *arguments)
        assert result.status == 0, result.err
        return result

    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(tmp_path / "absent"))
    assert filled.dream().warnings == ()
    first, *later = run("search", "chili"), run("search", "chili"), run("context", "chili")
    assert "Search is lexical: the package onnxruntime is not installed" in first.err
    assert POT in first.out and all(POT in result.out and not result.err for result in later)
    assert "Nothing was embedded: the package onnxruntime" in run("reindex").err
    [check] = (check for check in run("doctor", "--json").json["checks"] if check["check"] == "embeddings")
    assert check["state"] == "warning" and "onnxruntime is not installed" in check["message"]


def test_a_memory_with_vectors_still_works_after_onnxruntime_is_gone(with_model, cli, monkeypatch):
    with_model.search("chili")
    with_model.reindex()
    [vectors] = with_model.path.glob(".brain/vectors-*/*/turns.bin")
    size = vectors.stat().st_size
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    searches = [cli("--memory", with_model.path, "search", "chili") for _ in range(2)]
    assert [(POT in run.out, "onnxruntime" in run.err) for run in searches] == [(True, True), (True, False)]
    with_model.forget(session="s3")
    assert with_model.search("chili", mode="lexical") == [] and vectors.stat().st_size < size


def test_a_broken_model_leaves_search_lexical(with_model, model_folder, warnings, monkeypatch, tmp_path):
    with_model.reindex()
    shutil.copy(model_folder / "tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").write_text("rubbish")
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(tmp_path))
    assert with_model.search("chili", area="sessions")[0].text == POT
    assert "does not run" in warnings[0]


def test_embedding_leaves_only_the_optimised_model_in_the_home_folder(with_model, home):
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert brain("--memory", with_model.path, "reindex", env=env).returncode == 0
    assert POT in brain("--memory", with_model.path, "search", "kitchen appliance", env=env).stdout
    written = [file.relative_to(home) for file in home.rglob("*") if file.is_file()]
    assert {file.parts[:3] for file in written} == {(".cache", "brain", "models")}


SLOW_TO_LOAD = {
    "typer",
    "click",
    "rich",
    "yaml",
    "markdown_it",
    "chardet",
    "filelock",
    "httpx",
    "pydantic",
    "dream",
    "sandbox",
}
SLOW_TO_LOAD |= {
    "huggingface_hub.file_download",
    "brain.results",
    "brain.write",
    "brain.gate",
    "brain.logic.engine",
}


@pytest.mark.parametrize(
    ("command", "also"), [("search", {"sqlite3", "brain.wiki.tree", "brain.store.git"}), ("context", set())]
)
def test_a_cold_command_loads_nothing_slow_and_gives_what_python_does(with_model, command, also):
    with_model.remember("The kitchen timer is set with `make timer`.")
    with_model.reindex()
    line = [sys.executable, "-X", "importtime", "-m", "brain", "--memory", with_model.path, command]
    done = subprocess.run(
        [*line, "kitchen appliance", "--now", "2030-01-01"], capture_output=True, encoding="utf-8", check=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in loaded and not loaded & (SLOW_TO_LOAD | also)
    assert POT in done.stdout and "make timer" in done.stdout
    if command == "context":
        assert done.stdout.strip() == with_model.context("kitchen appliance", now="2030-01-01").text.strip()


def test_the_cold_benchmark_times_nothing_without_the_model(filled, model_folder, cli, monkeypatch):
    arguments = ["eval", "cold", filled.path, "--question", "kitchen appliance", "--runs", "1", "--json"]
    assert "Nothing was measured" in cli(*arguments).out
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(model_folder))
    baseline, search, context, *_, prompt, tool = cli(*arguments).json
    assert (prompt["command"], tool["command"]) == ("brain hook user-prompt", "brain hook pre-tool")
    assert baseline["ratio"] == 1 and search["ratio"] > 0 and context["command"] == "brain context"


def test_the_hub_client_has_its_telemetry_off():
    program = "import brain.search.model, huggingface_hub.constants as c; assert c.HF_HUB_DISABLE_TELEMETRY"
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "0"}, check=True
    )


def test_the_optimised_model_cache_is_reused_repaired_and_optional(model_folder, home, monkeypatch):
    def vector():
        return model.Model(model.find(str(model_folder))).embed(POT).tolist()

    first = vector()
    [data] = home.glob(".cache/brain/models/*/*/data")
    made = data.stat()
    assert vector() == first and data.stat().st_mtime_ns == made.st_mtime_ns
    os.truncate(data, made.st_size // 2)
    assert vector() == first and data.stat().st_size == made.st_size
    monkeypatch.setenv("XDG_CACHE_HOME", str(data))
    assert vector() == first


@seeded()
def test_the_shortlist_keeps_the_nearest_vectors(tmp_path, seed):
    random = np.random.default_rng(seed)
    matrix = random.standard_normal((12_000, 384), np.float32)
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    file = VectorFile(tmp_path / "turns.bin", 384)
    file.append(dict(enumerate(matrix)))
    query = matrix[[5, 6000, 11_999]].sum(axis=0)
    assert set(Vectors(file).nearest(query, 3, None)) == {5, 6000, 11_999}
    assert set(Vectors(file).nearest(query, 2, range(100, 12_000))) == {6000, 11_999}


def test_only_a_dream_asks_the_hub_and_a_refusal_does_not_fail_it(filled, tmp_path):
    pytest.importorskip("onnxruntime")
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(403)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "BRAIN_SEARCH_MODEL": "invented/model",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "no_proxy": "127.0.0.1",
        }
        searches = [brain("--memory", filled.path, "search", "chili", env=env) for _ in range(2)]
        assert requests == []
        dream = brain("--memory", filled.path, "dream", env=env)
        hub.shutdown()
    assert ["lexical" in run.stderr for run in searches] == [True, False]
    assert requests and dream.returncode == 0 and "could not be downloaded" in dream.stderr


def test_matches_by_meaning_alone_are_labelled_and_do_not_pad_results(with_model, cli):
    imported(with_model, session("near", "I baked a loaf in the oven."))
    with_model.reindex()
    searched = cli("--memory", with_model.path, "search", "kitchen appliance")
    assert POT in searched.out and "No word of the query was found" in searched.err
    assert not cli("--memory", with_model.path, "search", "chili").err
    assert "No word of the question was found" in with_model.context("kitchen appliance").text
    with_model.remember("Black beans went into the chili.", subject="Chili")
    with_model.reindex()
    text = with_model.context("What went into the chili?").text
    assert POT in text and not any(other in text for other in (*OTHERS, "No word"))


def test_nothing_is_found_where_nothing_is_related(with_model):
    with_model.reindex()
    for query in ("kubernetes", "zxqvbn", "SHOP-42", "Who made the Kubernetes ingress controller?"):
        assert with_model.search(query, without=["record"]) == []
    assert "Nothing matches." in with_model.context("who made the kubernetes ingress controller?").text
    assert [hit.text for hit in with_model.search("chili")] == [POT]
    assert with_model.search("Who plays a stringed instrument?")[0].text == OTHERS[0]


def test_the_end_of_a_long_turn_is_found_by_its_meaning(with_model):
    report = "\n\n".join(
        [*(f"Module {n} compiles without any warnings now. " * 8 for n in range(6)), POT * 6]
    )
    imported(with_model, session("long", ("assistant", report), project="acme/shop"))
    with_model.reindex()
    [hit] = with_model.search("cooking a spicy stew", speaker="assistant")
    assert POT in hit.text
