"""The loop that every host must complete: a correction is typed, captured, dreamt, and given back."""

import re
from collections.abc import Callable

import dream_script
from model_server import ModelServer

from host_checks.bench import Bench
from host_checks.model import Request

Say = Callable[[str], list[Request]]
"""Types a prompt into a new conversation, and returns what the host sent to the model."""

CORRECTION = "No, always install packages with pnpm in this repository"
CLAIM = "Nadia wants packages installed with pnpm in this repository."


def check_loop(bench: Bench, say: Say) -> None:
    """Call this once the host is connected."""
    say(f"{CORRECTION}.")
    dream(bench)
    bench.check("a typed correction is captured", CORRECTION in bench.transcripts(), bench.transcripts())
    claims = bench.brain("claims")
    bench.check("Dream makes a claim of it", CLAIM in claims, claims)
    copies = max(request.text.count(CLAIM) for request in say("Good morning."))
    bench.check("the claim reaches the model in the next conversation, once", copies == 1, f"{copies} copies")


def check_capture(bench: Bench, *command: str) -> None:
    """`command` starts a conversation, given a prompt. Call this after `pushes.check_subagent`."""
    bench.kill_while_waiting(*command, "This one is killed.")
    dream(bench)
    bench.check("a killed conversation is captured", "This one is killed." in bench.transcripts())
    bench.check("so is a subagent's", "There are seventeen." in bench.transcripts())
    state = bench.brain("connect")
    bench.check(
        "connect says that the hooks fire", "A hook last fired" in state and "skips" not in state, state
    )


def check_ending(bench: Bench, say: Say) -> None:
    """Call this last: it disconnects the host."""
    dream(bench)
    echoed = re.findall(rf".*(?:{CLAIM}|<brain-memory|From memory|\bc:\w{{10}}).*", bench.transcripts())
    bench.check("nothing that Brain gave the model is imported", not echoed, echoed)
    status = bench.brain("hook", "status")
    bench.check("no hook has failed", "No hook has failed" in status, status)
    bench.brain("disconnect", bench.host, "--yes")
    left = re.findall(r".*(?:brain-memory|mcp_+brain).*", say("Good night.")[-1].text)
    bench.check("nothing of Brain's is sent after disconnect", not left, left)


def dream(bench: Bench) -> None:
    """Run Dream with a scripted model that notes the correction, and nothing else."""

    def summarise(request):
        turn = re.search(rf"^t(\d+) user.*{CORRECTION}", request.text, re.MULTILINE)
        return dream_script.report(*([("instruction", CLAIM, int(turn[1]), CORRECTION)] if turn else []))

    def write(request):
        found = re.findall(rf"^(o\d+) .*{CLAIM}", request.text, re.MULTILINE)
        claim = {"text": CLAIM, "kind": "instruction", "page": "Shop", "section": "Conventions"}
        if not found:
            return dream_script.write(done=True)
        pages = [{"title": "Shop", "type": "project"}]
        return dream_script.write(pages=pages, claims=[claim | {"observations": found}], done=True)

    with ModelServer(dream_script.script(write, summary=summarise), quirks=["no_key"]) as server:
        bench.brain("config", "set", "model.base_url", server.url_for("openai"))
        bench.brain("config", "set", "model.name", "scripted")
        bench.brain("dream", "--engine", "openai")
