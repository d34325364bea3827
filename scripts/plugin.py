"""Write the plugin's hooks and skill from what `brain connect claude-code` installs."""

import json
from pathlib import Path

from brain.connect.permissions import READING_TOOLS
from brain.connect.plan import skill_text
from brain.hosts import integrations

PLUGIN = Path(__file__).resolve().parent.parent / "plugin"
HOST = "claude-code"


def hooks() -> str:
    events: dict[str, list[object]] = {}
    for hook in integrations()[HOST].hooks:
        command = f'sh "${{CLAUDE_PLUGIN_ROOT}}/hooks/run" {hook.event}'
        group = {"hooks": [{"type": "command", "command": command, **hook.options}]}
        events.setdefault(hook.host_event, []).append(
            ({"matcher": hook.matcher} if hook.matcher else {}) | group
        )
    # A plugin cannot add permission rules, so it answers the prompt for its own reading tools.
    answer = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
    events["PermissionRequest"] += [
        {
            "matcher": f"^mcp__plugin_brain_brain__({'|'.join(READING_TOOLS)})$",
            "hooks": [{"type": "command", "command": f"echo '{json.dumps(answer)}'"}],
        }
    ]
    return json.dumps({"hooks": events}, indent=2) + "\n"


def skill() -> str:
    return skill_text(HOST, ["brain"]).replace("metadata:\n  installed-by: brain connect\n", "")


def generated_files() -> dict[Path, str]:
    return {PLUGIN / "hooks/hooks.json": hooks(), PLUGIN / "skills/brain-memory/SKILL.md": skill()}


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8", newline="\n")
