"""Reading a data set's file."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from brain.errors import FormatError

_GZIP = b"\x1f\x8b"


def read_json(path: Path | str) -> Any:
    """Parse a JSON file, which may be gzipped."""
    data = Path(path).read_bytes()
    try:
        return json.loads(gzip.decompress(data) if data.startswith(_GZIP) else data)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(f"{path} is neither JSON nor gzipped JSON: {error}.") from error
