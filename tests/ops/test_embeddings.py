"""The only tests that load the embedding model."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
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
    try:
        return model.fetch(SETTINGS["search.model"].default, 120).tokenizer.parent
    except model.ModelError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def filled(memory, warnings):
    imported(memory, *(session(f"s{n}", text) for n, text in enumerate((*OTHERS, POT))))
    with Memory.open(memory.path, warn=warnings.append) as opened:
        yield opened


@pytest.fixture
def modelled(filled, model_folder, monkeypatch):
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(model_folder))
    return filled


def test_meaning_finds_what_words_do_not(modelled, warnings):
    assert modelled.search("kitchen appliance") == modelled.search("kitchen appliance") == []
    assert len(warnings) == 1 and "lexical" in warnings[0]
    assert modelled.reindex().embedded == 4
    assert modelled.search("kitchen appliance")[0].text == POT
    assert modelled.search("kitchen appliance", mode="lexical") == []
    assert modelled.search("kitchen appliance", speaker="assistant") == []


def test_only_new_or_spoilt_content_is_embedded(modelled):
    modelled.reindex()
    imported(modelled, session("again", POT, "Something new"))
    assert modelled.reindex(embed=False).embedded == 0
    assert modelled.reindex().embedded == 1
    [file] = modelled.path.glob(".brain/vectors-*/*/turns.bin")
    file.write_bytes(file.read_bytes()[:-10])
    assert modelled.search("kitchen appliance")[0].text == POT
    assert [modelled.reindex().embedded for _ in range(2)] == [1, 0]


def test_a_dream_embeds_a_share_and_the_users_turns_first(modelled):
    imported(modelled, session("late", ("assistant", "A toaster browns bread."), started="2026-09-01"))
    store_setting("search.dream_passages", 0)
    modelled.dream()
    first_hand = {POT, *OTHERS, *(claim.text for claim in modelled.claims())}
    store_setting("search.dream_passages", len(first_hand))
    modelled.dream()
    query = {"query": "kitchen appliance", "area": "sessions", "without": ["citations"]}
    assert modelled.search(**query)[0].text == POT
    assert modelled.search(**query, speaker="assistant") == []
    modelled.dream()
    assert [hit.session for hit in modelled.search(**query, speaker="assistant")] == ["late"]


def test_a_missing_model_fails_nothing_and_is_mentioned_once(filled, warnings, monkeypatch, tmp_path):
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(tmp_path / "absent"))
    first, second = filled.dream(), filled.dream()
    assert first.commit and "not-embedded" in [each.code for each in first.warnings]
    assert second.warnings == ()
    assert filled.search("chili", mode="hybrid") == filled.search("chili", mode="hybrid") != []
    assert len(warnings) == 1


def test_a_broken_model_leaves_search_lexical(modelled, model_folder, warnings, monkeypatch, tmp_path):
    modelled.reindex()
    shutil.copy(model_folder / "tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").write_text("rubbish")
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(tmp_path))
    assert modelled.search("chili", area="sessions")[0].text == POT
    assert "does not run" in warnings[0]


def test_embedding_leaves_only_the_optimised_model_in_the_home_folder(modelled, home):
    unswitched = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert brain("--memory", modelled.path, "reindex", env=unswitched).returncode == 0
    assert POT in brain("--memory", modelled.path, "search", "kitchen appliance", env=unswitched).stdout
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
def test_a_cold_command_loads_nothing_slow_and_gives_what_python_does(modelled, command, also):
    modelled.remember("The kitchen timer is set with `make timer`.")
    modelled.reindex()
    line = [sys.executable, "-X", "importtime", "-m", "brain", "--memory", modelled.path, command]
    done = subprocess.run(
        [*line, "kitchen appliance", "--now", "2030-01-01"], capture_output=True, encoding="utf-8", check=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in loaded and not loaded & (SLOW_TO_LOAD | also)
    assert POT in done.stdout and "make timer" in done.stdout
    if command == "context":
        assert done.stdout.strip() == modelled.context("kitchen appliance", now="2030-01-01").text.strip()


def test_the_cold_benchmark_times_nothing_without_the_model(filled, model_folder, monkeypatch):
    arguments = ["eval", "cold", filled.path, "--question", "kitchen appliance", "--runs", "1", "--json"]
    assert "Nothing was measured" in brain(*arguments).stdout
    monkeypatch.setenv("BRAIN_SEARCH_MODEL", str(model_folder))
    baseline, search, context = json.loads(brain(*arguments).stdout)
    assert baseline["ratio"] == 1 and search["ratio"] > 0 and context["command"] == "brain context"


def test_the_hub_client_has_its_telemetry_off():
    program = "import brain.search.model, huggingface_hub.constants as c; assert c.HF_HUB_DISABLE_TELEMETRY"
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "0"}, check=True
    )


def test_the_optimised_model_may_be_kept_damaged_or_unwritable(model_folder, home, monkeypatch):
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
    asked = matrix[[5, 6000, 11_999]].sum(axis=0)
    assert set(Vectors(file).nearest(asked, 3, None)) == {5, 6000, 11_999}
    assert set(Vectors(file).nearest(asked, 2, range(100, 12_000))) == {6000, 11_999}


def test_only_a_dream_asks_the_hub_and_a_refusal_does_not_fail_it(filled, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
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
        assert asked == []
        dream = brain("--memory", filled.path, "dream", env=env)
        hub.shutdown()
    assert ["lexical" in run.stderr for run in searches] == [True, False]
    assert asked and dream.returncode == 0 and "could not be downloaded" in dream.stderr


def test_what_is_only_near_in_meaning_is_said_to_be_and_pads_nothing(modelled, cli):
    imported(modelled, session("near", "I baked a loaf in the oven."))
    modelled.reindex()
    searched = cli("--memory", modelled.path, "search", "kitchen appliance")
    assert POT in searched.out and "No word of the query was found" in searched.err
    assert not cli("--memory", modelled.path, "search", "chili").err
    assert "No word of the question was found" in modelled.context("kitchen appliance").text
    modelled.remember("Black beans went into the chili.", subject="Chili")
    modelled.reindex()
    text = modelled.context("What went into the chili?").text
    assert POT in text and not any(other in text for other in (*OTHERS, "No word"))


def test_nothing_is_found_where_nothing_is_related(modelled):
    modelled.reindex()
    for query in ("kubernetes", "zxqvbn", "SHOP-42", "Who made the Kubernetes ingress controller?"):
        assert modelled.search(query, without=["record"]) == []
    assert "Nothing matches." in modelled.context("who made the kubernetes ingress controller?").text
    assert [hit.text for hit in modelled.search("chili")] == [POT]
    assert modelled.search("Who plays a stringed instrument?")[0].text == OTHERS[0]


def test_the_end_of_a_long_turn_is_found_by_its_meaning(modelled):
    report = "\n\n".join(
        [*(f"Module {n} compiles without any warnings now. " * 8 for n in range(6)), POT * 6]
    )
    imported(modelled, session("long", ("assistant", report), project="acme/shop"))
    modelled.reindex()
    [hit] = modelled.search("cooking a spicy stew", speaker="assistant")
    assert POT in hit.text
