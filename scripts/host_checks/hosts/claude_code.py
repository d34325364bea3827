"""Brain inside Claude Code."""

from host_checks.bench import Bench
from host_checks.loop import check_ending, check_loop
from host_checks.model import Request

PACKAGE = "@anthropic-ai/claude-code@2.1.358"
PROGRAM = "claude"


def check(bench: Bench) -> None:
    def say(prompt: str) -> list[Request]:
        return bench.talk(PROGRAM, "--print", prompt)

    bench.env |= {
        "ANTHROPIC_BASE_URL": bench.model.url,
        "ANTHROPIC_API_KEY": "sk-ant-made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    bench.brain("connect", bench.host, "--yes")
    check_loop(bench, say)
    check_ending(bench, say)
