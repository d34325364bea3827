"""The embedding model: finding its files, fetching them when asked to, and running it."""

import contextlib
import os
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brain.errors import BrainError
from brain.formats import layout
from brain.store.paths import cache_folder

# Each library reads its switch as it loads. Without it, onnxruntime stores a device id in the home folder.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_OPTIMISED = "model.onnx"
_MOST_TOKENS = 256
_ANSWER_SECONDS = 10


class ModelError(BrainError):
    """The model is not on this machine, or does not run."""


@dataclass(frozen=True, slots=True)
class ModelFiles:
    tokenizer: Path
    weights: Path


def find(name: str) -> ModelFiles | None:
    """The files of a folder or a hub name, if this machine has them. Never touches the network."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - pathlib's raises for an unknown user
    if not _is_folder(name):
        # The client's own look-up loads its HTTP library, which takes longer than the rest of a search.
        from huggingface_hub.constants import HF_HUB_CACHE

        cached = Path(HF_HUB_CACHE, "--".join(("models", *name.split("/"))))
        try:
            folder = cached / "snapshots" / (cached / "refs" / "main").read_text(encoding="ascii").strip()
        except (OSError, ValueError):
            return None
    weights = next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)
    return ModelFiles(folder / _TOKENIZER, weights) if weights and (folder / _TOKENIZER).is_file() else None


def _is_folder(name: str) -> bool:
    return name.startswith(("~", ".")) or Path(name).is_absolute()


def fetch(name: str, seconds: float | None) -> ModelFiles:
    """Download a model from the hub, waiting at most `seconds`, and much less if the hub does not answer."""
    if _is_folder(name):
        raise ModelError(f"the folder {name} does not hold {_TOKENIZER} and model.onnx")
    answered, failures = threading.Event(), list[Exception]()

    def download() -> None:
        try:
            _download(name, answered)
        except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
            failures.append(error)
        finally:
            answered.set()

    # The client retries for minutes and cannot be interrupted, so it runs where it can be left behind.
    thread = threading.Thread(target=download, daemon=True)
    thread.start()
    if answered.wait(_ANSWER_SECONDS if seconds else None):
        thread.join(seconds)
    if files := find(name):
        return files
    cause = str(failures[0]).strip().partition("\n")[0].rstrip(".") if failures else "the hub is too slow"
    raise ModelError(f"{name} could not be downloaded ({cause})")


def _download(name: str, answered: threading.Event) -> None:
    from huggingface_hub import constants, errors, hf_hub_download

    # A program that embeds Brain may have loaded the client before the variable was set.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    hf_hub_download(name, _TOKENIZER, token=False)
    answered.set()
    for file in _WEIGHTS:
        try:
            hf_hub_download(name, file, token=False)
        except errors.EntryNotFoundError:
            continue
        return
    raise ModelError("no ONNX weights could be had")


class Model:
    """Mean-pooled sentence vectors of length one. Threads can share it."""

    def __init__(self, files: ModelFiles) -> None:
        # The two take about as long as each other, and neither holds the interpreter's lock.
        with ThreadPoolExecutor(1) as thread:
            tokenizer = thread.submit(_tokenizer, files.tokenizer)
            self._session = _session(files.weights)
        self._tokenizer = tokenizer.result()
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.dimensions = len(self.embed("probe"))

    def embed(self, text: str) -> NDArray[np.float32]:
        """One text at a time: a quantised model's output would depend on the rest of a batch."""
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector = output.mean(axis=0) if output.ndim > 1 else output
        return np.asarray(vector / max(np.linalg.norm(vector), 1e-9), np.float32)


def _tokenizer(file: Path) -> Any:
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
    return tokenizer.compile()


def _session(weights: Path) -> Any:
    """Optimising the graph takes most of the time that loading does, so the result is kept for the user."""
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    levels = onnxruntime.GraphOptimizationLevel

    def start(file: Path, level: object, save_in: str | None = None) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = level
        if save_in:
            options.optimized_model_filepath = str(Path(save_in, _OPTIMISED))
            # Weights in a file of their own are mapped into memory instead of parsed.
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", "data"
            )
        return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"], enable_fallback=False)

    status = weights.stat()
    version = f"{onnxruntime.__version__}-{status.st_size}-{status.st_mtime_ns}"
    kept = cache_folder() / "models" / layout.short_hash(ascii(weights.resolve()), 12) / version
    with contextlib.suppress(Exception):  # It is missing or damaged.
        return start(kept / _OPTIMISED, levels.ORT_DISABLE_ALL)
    # The level above this one would suit only this processor, and home folders are shared between machines.
    with contextlib.suppress(Exception):  # There is no room, or another process is doing the same.
        shutil.rmtree(kept.parent, ignore_errors=True)
        kept.parent.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            session = start(weights, levels.ORT_ENABLE_EXTENDED, scratch)
            Path(scratch).rename(kept)
        return session
    return start(weights, levels.ORT_ENABLE_EXTENDED)


@lru_cache(maxsize=2)
def load(files: ModelFiles) -> Model:
    try:
        return Model(files)
    except Exception as error:  # onnxruntime's errors have no narrower base.
        raise ModelError(f"the model in {files.tokenizer.parent} does not run ({error})") from error
