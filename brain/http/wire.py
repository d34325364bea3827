"""A delivery as JSON."""

import base64
from dataclasses import asdict
from typing import Any

from sandbox.workset.delivery import Delivery, File


def to_json(delivery: Delivery) -> dict[str, Any]:
    return asdict(delivery) | {"files": {path: _file(file) for path, file in delivery.files.items()}}


def _file(file: File) -> dict[str, str]:
    try:
        return {"version": file.version, "text": file.data.decode()}
    except UnicodeDecodeError:
        return {"version": file.version, "base64": base64.b64encode(file.data).decode()}


def from_json(value: Any) -> Delivery:
    """Keys that a later server adds are passed over. A wrong shape raises what it happens to."""
    files = {
        path: File(
            str(file["version"]), file["text"].encode() if "text" in file else _decoded(file["base64"])
        )
        for path, file in value["files"].items()
    }
    gone, found, left, missing = (list(map(str, value[key])) for key in ("gone", "found", "left", "missing"))
    text, engine = str(value["text"]), str(value["engine"])
    return Delivery(str(value["commit"]), files, gone, found, left, missing, text, engine)


def _decoded(text: str) -> bytes:
    return base64.b64decode(text, validate=True)
