"""The prompts in real Claude Code logs, counted by rules that share no code with the reader."""

import json
import re
import tarfile
from collections import Counter, defaultdict

from transcripts import stored

NOT_TYPED = re.compile(
    r"<(local-command|task-notification|agent-notification)|\[Request interrupted|Operation stopped by hook"
    r"|Implement the following plan:|<command-name>.*<command-args></command-args>",
    re.DOTALL,
)


def records_in(log):
    for line in log.read_text(encoding="utf-8").split("\n"):
        while line.strip():
            record, end = json.JSONDecoder().raw_decode(line)
            line = line[end:]
            yield record


def typed_in(records):
    """Yield an identity and the text for each thing typed."""
    queue = []
    for record in records:
        if record.get("operation") == "enqueue":
            queue.append((record["timestamp"], record["content"]))
        elif record.get("operation") == "dequeue":
            queue.pop(0)
        elif record.get("operation") == "remove":
            yield queue.pop(0)
        elif record["type"] == "user" and not (record.get("isMeta") or record.get("isCompactSummary")):
            content = record["message"]["content"]
            for block in [{"text": content}] if isinstance(content, str) else content:
                reason = str(block.get("content")).partition("how to proceed, the user said:\n")[2]
                if text := block.get("text") or (block.get("is_error") and reason):
                    yield record["uuid"], text


def rewound_in(records):
    """Return the ids of the records under a prompt whose sibling prompt has the later descendants."""
    parents, prompts, latest = {}, defaultdict(list), {}
    for number, record in enumerate(record for record in records if "uuid" in record):
        parents[record["uuid"]] = record["parentUuid"] or record.get("logicalParentUuid")
        latest[record["uuid"]] = number
    by_id = {record["uuid"]: record for record in records if "uuid" in record}
    for name in reversed(parents):
        if parents[name] in latest:
            latest[parents[name]] = max(latest[parents[name]], latest[name])
    for name, text in typed_in(records):
        if name in by_id and "toolUseResult" not in by_id[name] and not NOT_TYPED.match(text):
            before = parents[name]
            while before in by_id and by_id[before]["type"] in ("system", "progress"):
                before = parents[before]
            prompts[before].append(name)
    rewound = {name for names in prompts.values() for name in set(names) - {max(names, key=latest.get)}}
    for name, parent in parents.items():
        if parent in rewound:
            rewound.add(name)
    return rewound


def test_every_typed_prompt_is_one_user_turn(memory, tmp_path, shared_data):
    with tarfile.open(shared_data / "coding/history.tar.xz") as archive:
        archive.extractall(tmp_path / "logs", filter="data")
    result = memory.import_paths([tmp_path / "logs"])
    assert not result.skipped and not result.notices

    expected, seen = Counter(), set()
    for log in sorted((tmp_path / "logs").rglob("*.jsonl")):
        records = list(records_in(log))
        session, rewound = next(r["sessionId"] for r in records if r["type"] == "user"), rewound_in(records)
        for name, text in typed_in(records):
            if name not in seen and name not in rewound and not NOT_TYPED.match(text):
                seen.add(name)
                expected[session] += 1
    # Two files that share an id and nothing else are stored as `ID` and `ID-hash`.
    counts = Counter(
        name[:36] for name, turns in stored(memory).items() for t in turns if t.role == "user" and t.live
    )
    assert counts == expected
