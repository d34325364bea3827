"""Scripted model replies for Dream's three roles: summariser, author and reviewer."""

import json
import re

from model_server import call

from dream.engines.model import CONTROLS

_USER_LINE = re.compile(r"^t(\d+) user[^:\n]*: (.+)", re.MULTILINE)


def role(request):
    if request.schema:
        return "review" if "verdicts" in request.schema["properties"] else "summary"
    return "author" if "write" in request.tools else "other"


def session_of(request):
    return re.search(r'^Session "([^"]+)"', request.text, re.MULTILINE)[1]


def cases_in(request):
    return [json.loads(line) for line in request.text.splitlines() if line.startswith('{"id"')]


def report(*observations, title="A talk", summary=()):
    """A summariser's reply. Each observation is (kind, text, turn, quote)."""
    items = [
        {"kind": kind, "text": text, "evidence": [{"turn": turn, "quote": quote}]}
        for kind, text, turn, quote in observations
    ]
    return json.dumps({"title": title, "summary": summary, "observations": items})


def quote_the_user(request):
    """A summariser that reports the opening words of the user's first three turns."""
    openings = [
        (int(turn), " ".join(text.split()[:12])) for turn, text in _USER_LINE.findall(request.text)[:3]
    ]
    return report(*(("fact", words, turn, words) for turn, words in openings))


def approve(request, against=(), careful=True):
    """A reviewer that rejects only claims with a word from `against`, and the controls if `careful`."""
    controls = {case.id for case in CONTROLS} if careful else ()
    verdicts = [
        {
            "id": case["id"],
            "supported": case["id"] not in controls and not any(word in case["claim"] for word in against),
            "consistent": True,
            "reason": "Not said.",
        }
        for case in cases_in(request)
    ]
    return json.dumps({"verdicts": verdicts})


def write(**arguments):
    return call("write", **arguments)


def script(*steps, repair=(), review=approve, summary=None):
    """A reply function. The author replies with `steps` in order, or with `repair` after gate findings."""

    def reply(request):
        if role(request) == "review":
            return review(request)
        if role(request) == "summary":
            return (summary and summary(request)) or quote_the_user(request)
        sequence = repair if "The gate has findings" in request.messages[0].text else steps
        step = sequence[request.step] if request.step < len(sequence) else "Finished."
        return step(request) if callable(step) else step

    return reply


def file_every_observation(request):
    """An author that puts the words of each observation on the project's page."""
    observations = re.findall(r"^(o\d+) fact: (.+?) \(t\d+ user", request.text, re.MULTILINE)
    claims = [
        {"text": f"The owner wrote “{words}”", "observations": [name], "page": "Work", "section": "Said"}
        for name, words in observations
    ]
    return write(pages=[{"title": "Work", "type": "project"}], claims=claims, done=True)
