"""Imports a file of forms, and prints those whose secret was stored and the share that was removed.

Usage: scripts/redaction_forms.py FILE. Each line of FILE is {"text": "…", "secret": "…"}, with a made-up
secret that appears in the text.
"""

import json
import sys
from pathlib import Path

from brain.text.secrets.private import without_user_patterns
from evals.quality.redaction import Sample, import_samples, leaks


def main(file: Path) -> None:
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").split("\n") if line.strip()]
    samples = [Sample("form", row["text"], row["secret"]) for row in rows]
    if absent := [sample.text for sample in samples if sample.value not in sample.text]:
        sys.exit(f"These forms do not hold their secret: {absent}")
    with without_user_patterns():
        missed = [stored for sample, stored in import_samples(samples) if leaks(sample, stored)]
    sys.stdout.writelines(f"{json.dumps(stored, ensure_ascii=False)}\n" for stored in missed)
    removed = len(samples) - len(missed)
    sys.stdout.write(f"Removed {removed} of {len(samples)} ({removed / len(samples):.1%})\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
