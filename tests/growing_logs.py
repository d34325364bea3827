"""Random logs in which later records now and then bear on earlier ones, in every way that a host allows."""

from datetime import UTC, datetime, timedelta

from transcripts import at, completed, event, item, rollout, uid

from brain.formats.session import Session, Turn
from brain.text.own_output import DREAM_MARK

_ODD_PROMPTS = (
    *("yes", "yes", "Hide <private>this", "that</private> no more", f"{DREAM_MARK} hello"),
    *("My key is AKIAIOSFODNN7EXAMPLQ", "Ask Quillon about HB-12", "Café ☕"),
)


def _prompt(random, number):
    return random.choice(_ODD_PROMPTS) if number > 3 and random.random() < 0.2 else f"Prompt {number}"


def claude_code_log(random, size, oddness):
    records, names, calls, queued = [], [], [], []

    def add(kind, content=None, reply=None, **more):
        name, parent = f"n{len(records)}", names[-1] if names else None
        if names and random.random() < oddness / 4:
            parent = random.choice([*names[-8:], random.choice(names), None, "gone"])
        record = {"type": kind, "uuid": name, "parentUuid": parent, "sessionId": "log", "cwd": "/work/shop"}
        record |= {"timestamp": at(len(records)), "gitBranch": f"b{len(records) // 20}", "version": "2.1"}
        records.append(record | {"message": {"id": reply, "content": content}} | more)
        names.append(name)

    def queue(operation, **more):
        base = {"type": "queue-operation", "sessionId": "log", "timestamp": at(len(records))}
        records.append(base | {"operation": operation} | more)

    def enqueue():
        queued.append(f"Queued {len(records)}")
        queue("enqueue", content=queued[-1])

    def call():
        calls.append(f"c{len(records)}")
        command = random.choice(["ls", "brain search shop"])
        add(
            "assistant",
            [{"type": "tool_use", "id": calls[-1], "name": "Bash", "input": {"command": command}}],
        )

    def result():
        name = calls.pop(random.randrange(len(calls))) if calls else "none"
        add("user", [{"type": "tool_result", "tool_use_id": name, "content": f"Output {len(records)} " * 30}])

    def title(kind):
        records.append({"type": f"{kind}-title", f"{kind}Title": f"Title {len(records)}", "sessionId": "log"})

    def attach():
        add("attachment", attachment={"type": "queued_command", "prompt": (queued or ["Hm"]).pop()})

    usual = (
        lambda: add("user", _prompt(random, len(records))),
        lambda: add("assistant", f"Reply {len(records)}", f"r{len(records) // 3}"),
        lambda: (call(), result()),
    )
    odd = (
        *(call, result, enqueue, attach, lambda: title("ai"), lambda: title("custom")),
        lambda: (enqueue(), queue("remove")),
        lambda: (queue("dequeue"), add("user", (queued or ["Hm"]).pop())),
        lambda: records.append(random.choice(records)),
        lambda: add("assistant", "Again", supersedesUuids=[f"n{random.randrange(len(records) + 5)}"]),
        lambda: add("user", "Marked", **random.choice([{"promptSource": "typed"}, {"entrypoint": "sdk-py"}])),
        lambda: add("user", "Aside", **random.choice([{"isSidechain": True}, {"sessionId": "other"}])),
        lambda: add("system", subtype="compact_boundary", parentUuid=None),
    )
    add("user", "Hello")
    while len(records) < size:
        random.choice(odd if random.random() < oddness else usual)()
    return records


def codex_log(random, size, oddness):
    kinds = random.choice([{}, {}, {"thread_source": "automation"}, {"source": "subagent"}])
    records = [rollout("session_meta", id="log", cwd="/work/shop", git={"branch": "main"}, **kinds)]
    channels = random.choice([(item, event), (item, completed), (item,), (event,)])
    has_ids, calls = random.random() < 0.7, []

    def add(record, kind, **payload):
        records.append(rollout(record, len(records), type=kind, **payload))

    def say(role, text):
        records.extend([channel(role, text, len(records)) for channel in channels])

    def start(number, **more):
        add("event_msg", "task_started", turn_id=uid(str(number)) if has_ids else None, **more)
        starts.append(number)

    def call(name="shell"):
        calls.append(f"c{len(records)}")
        add("response_item", "function_call", name=name, call_id=calls[-1], arguments='{"command": "Red"}')

    def result():
        name = calls.pop(random.randrange(len(calls))) if calls else "none"
        add("response_item", "function_call_output", call_id=name, output=f"Output {len(records)} " * 30)

    def exchange():
        start(len(records))
        say("user", _prompt(random, len(records)))
        for step in random.choices([lambda: (call(), result()), *odd], [1 / oddness, *[1 / 8] * len(odd)]):
            step()
        say("assistant", random.choice(["Done", f"Reply {len(records)}"]))
        add("event_msg", "task_complete")

    starts = []
    answer = '<send_user_message_question_reply>[{"answer": "Red"}]</send_user_message_question_reply>'
    odd = (
        *(call, result, lambda: call("exec"), lambda: call("request_user_input")),
        *(lambda: say("user", "yes"), lambda: say("user", answer), lambda: say("assistant", "Done")),
        lambda: add("event_msg", "thread_rolled_back", num_turns=random.randint(1, 3)),
        lambda: add("event_msg", "thread_goal_updated", goal={"objective": random.choice("AB")}),
        lambda: add("event_msg", "thread_name_updated", thread_name=f"Title {len(records)}"),
        lambda: add("event_msg", "exec_command_end", command=["make"], exit_code=1),
        lambda: add("event_msg", random.choice(["entered_review_mode", "turn_aborted"])),
        lambda: start(random.choice(starts), turn_attribution={"turn_trigger": "exec"}),
        lambda: records.append(records[0]),
    )
    exchange()
    while len(records) < size:
        (random.choice(odd) if random.random() < oddness else exchange)()
    return records


def worked_session(random, size):
    """A session over several days and branches, in which calls are answered late, twice or never."""
    turns, waiting, start = [], [], datetime(2026, 1, 1, tzinfo=UTC)
    commands = ("git status", "git commit", "git branch --show-current", "cat a.py b.py", "sed -i x a.py")
    outputs = (
        "On branch main",
        "On branch eng-12-login",
        "HEAD",
        "[main abcdef1] Fix ENG-12",
        "fatal: no such a file",
    )
    for number in range(1, size + 1):
        time = start + timedelta(hours=number + random.choice([0, 0, 0, -20]))
        more = {"time": time, "withdrawn": random.random() < 0.1}
        kind = random.choice(["user", "agent", "assistant", "assistant", "call", "call", "result", "result"])
        if kind == "call":
            tool = random.choice(["Bash", "Bash", "Read", "Edit"])
            path = random.choice(["a.py", "/work/shop/a.py", "b.py"])
            text = f"command: {random.choice(commands)}" if tool == "Bash" else f"file_path: {path}"
            turns.append(Turn(number, "tool", text, tool, part="call", **more))
            waiting.append(number)
        elif kind == "result" and waiting:
            call = random.choice(waiting) if random.random() < 0.03 else waiting.pop()
            part = random.choice(["result", "result", "error"])
            turns.append(Turn(number, "tool", random.choice(outputs), part=part, answers=call, **more))
        else:
            text = random.choice(["hi", "", f"Now fix ticket ENG-{number % 3 + 11} please"])
            turns.append(Turn(number, kind.replace("result", "user"), text, **more))
    switches = sorted(random.sample(range(1, size), 3))
    branches = tuple((number, random.choice(["main", "HEAD", "eng-12-login"])) for number in switches)
    return Session("log", tuple(turns), project="/work/shop", branches=branches)
