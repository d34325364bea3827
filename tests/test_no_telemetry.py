"""By default, nothing connects but the model's download, and no stray file is left in the home folder."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from command_lines import words_of
from support import git, session

from brain.cli import help_text
from brain.cli.program import root_context
from brain.search import model
from brain.settings import SETTINGS

MODEL = SETTINGS["search.model"].default
# Replacements for examples that would ask for a connection, or exit before doing any work.
OVERRIDES = {
    "brain sync": "brain sync remote.git",
    "brain import": "brain import sessions.json",
    "brain serve": "brain serve --port 0",
    "brain reindex": "brain reindex",
}
SERVERS = ("brain serve", "brain watch")
ALLOWED_IN_HOME = re.compile(
    r"brain-memory/|\.(config|cache|local/state|local/share)/brain/|\.cache/huggingface/hub/"
)
# Loaded by every Python process in the test. It blocks connections, so that a failing test sends nothing.
GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
        allowed = address in (None, ("127.0.0.1", {port}))
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[0]
        allowed = address in (None, "127.0.0.1")
    else:
        return
    if not allowed:
        with open({log!r}, "a") as log:
            print(sys.argv, event, address, file=log)
        raise PermissionError(event)

sys.addaudithook(guard)
"""


@pytest.fixture(scope="module")
def model_folder():
    pytest.importorskip("onnxruntime")
    try:
        return model.fetch(MODEL, 120).tokenizer.parent
    except model.ModelError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")


@pytest.fixture
def hub(model_folder):
    """Serves the model. It is also the proxy, to catch requests from native code that Python cannot see."""

    class Hub(BaseHTTPRequestHandler):
        def answer(self):
            server.requests.append((self.path, self.headers))
            file = model_folder / self.path.removeprefix(f"/{MODEL}/resolve/main/").lstrip("/")
            if not file.is_file():
                return self.send_error(404)
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(file.name.encode()).hexdigest()[:40])
            self.send_header("Content-Length", str(file.stat().st_size))
            self.end_headers()
            return self.wfile.write(file.read_bytes() if self.command == "GET" else b"")

        do_GET = do_HEAD = do_POST = do_PUT = do_CONNECT = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def command_lines():
    """The first example of every command, so that new commands are covered. `eval` runs other programs."""
    contexts = (
        ctx for ctx in help_text.walk(root_context()) if not ctx.command_path.startswith("brain eval")
    )
    lines = {
        OVERRIDES.get(ctx.command_path) or help_text.entry(ctx).examples[0]: ctx.command_path
        for ctx in contexts
    }
    return lines | {"brain hook session-start": "brain hook", "brain hook session-end": "brain hook"}


def run_all(lines, folder, env):
    """Run each command line in a process of its own, and return the exit statuses by line."""
    commands = [
        ([word.replace("~/", f"{folder}/") for word in words_of(line)], path in SERVERS)
        for line, path in lines.items()
    ]
    (folder / "input").write_text(json.dumps({"session_id": "new", "cwd": str(folder)}))
    runner = [sys.executable, "-P", Path(__file__).with_name("fork_runner.py"), json.dumps(commands)]
    process = subprocess.run(runner, cwd=folder, env=env, input="", capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return dict(zip(lines, json.loads(process.stdout), strict=True))


@pytest.mark.skipif(os.name == "nt", reason="names the folders of a POSIX home")
def test_no_default_command_connects_or_leaves_a_stray_file(hub, home, tmp_path):
    attempts, address = tmp_path / "attempts", f"http://127.0.0.1:{hub.server_port}"
    attempts.touch()
    (tmp_path / "sitecustomize.py").write_text(GUARD.format(port=hub.server_port, log=str(attempts)))
    (tmp_path / "sessions.json").write_text(json.dumps([session("s1", "I bought an Instant Pot.")]))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    git(tmp_path, "init", "--bare", "remote.git")
    # Hide this machine's settings, agents and schedulers.
    env = {
        **{name: str(tmp_path) for name in ("PYTHONPATH", "TMPDIR")},
        **dict.fromkeys(("HF_ENDPOINT", "http_proxy", "https_proxy", "all_proxy"), address),
        "HOME": str(home),
        "PATH": str(tmp_path / "bin"),
        "no_proxy": "127.0.0.1",
        "AI_AGENT": "invented",
    }
    statuses = run_all(command_lines(), tmp_path, env)

    assert [statuses[line] for line in ("brain dream", "brain reindex", OVERRIDES["brain sync"])] == [0, 0, 0]
    assert list(home.glob("brain-memory/.brain/vectors-*")), "the model never ran"
    assert attempts.read_text() == ""
    for path, headers in hub.requests:
        assert path.startswith(f"/{MODEL}/resolve/main/")
        assert re.fullmatch(r"unknown/None; hf_hub/\S+; python/\S+", headers["User-Agent"])
        assert "Authorization" not in headers and "Cookie" not in headers
    files = (file.relative_to(home).as_posix() for file in home.rglob("*") if file.is_file())
    assert [file for file in files if not ALLOWED_IN_HOME.match(file)] == []
