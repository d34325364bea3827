"""The embedding model: locating its files, downloading them, and running it."""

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

# Each library reads its variable on import. Otherwise onnxruntime stores a device id in the home folder.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_OPTIMISED = "model.onnx"
_MAX_TOKENS = 256
_FIRST_RESPONSE_SECONDS = 10


class ModelError(BrainError):
    """The embedding model is missing or cannot run."""


@dataclass(frozen=True, slots=True)
class ModelFiles:
    tokenizer: Path
    weights: Path


def find(name: str) -> ModelFiles | None:
    """Locate a model, named by folder or hub name, on this machine. Never uses the network."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - pathlib's raises for an unknown user
    if not _is_folder(name):
        # Read the hub's cache directly: importing its client takes longer than a search.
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
    """Download a model from the hub. Waits at most `seconds`, and much less if the hub does not respond."""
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

    # The client retries for minutes and cannot be interrupted, so run it in a thread that can be abandoned.
    thread = threading.Thread(target=download, daemon=True)
    thread.start()
    if answered.wait(_FIRST_RESPONSE_SECONDS if seconds else None):
        thread.join(seconds)
    if files := find(name):
        return files
    cause = str(failures[0]).strip().partition("\n")[0].rstrip(".") if failures else "the hub is too slow"
    raise ModelError(f"{name} could not be downloaded ({cause})")


def _download(name: str, answered: threading.Event) -> None:
    from huggingface_hub import constants, errors, hf_hub_download

    # A program that uses Brain as a library may have imported the client before the variable was set.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    hf_hub_download(name, _TOKENIZER, token=False)
    answered.set()
    for file in _WEIGHTS:
        try:
            hf_hub_download(name, file, token=False)
        except errors.EntryNotFoundError:
            continue
        return
    raise ModelError("it has no ONNX weights")


class Model:
    """Computes mean-pooled, unit-length sentence vectors. Thread-safe."""

    def __init__(self, files: ModelFiles) -> None:
        # Load the tokenizer and the graph in parallel: they take about as long, and both release the GIL.
        with ThreadPoolExecutor(1) as thread:
            tokenizer = thread.submit(_tokenizer, files.tokenizer)
            self._session = _session(files.weights)
        self._tokenizer = tokenizer.result()
        self._inputs = [model_input.name for model_input in self._session.get_inputs()]
        self.dimensions = len(self.embed("probe"))

    def embed(self, text: str) -> NDArray[np.float32]:
        """Embeds one text at a time: a quantised model's output would depend on the rest of a batch."""
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        vector = output.mean(axis=0) if output.ndim > 1 else output
        return np.asarray(vector / max(np.linalg.norm(vector), 1e-9), np.float32)


def _tokenizer(file: Path) -> Any:
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
    return tokenizer.compile()


def _session(weights: Path) -> Any:
    """Start an ONNX session. Optimising the graph is most of the load time, so the result is cached."""
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    levels = onnxruntime.GraphOptimizationLevel

    def start(file: Path, level: object, save_in: str | None = None) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = level
        if save_in:
            options.optimized_model_filepath = str(Path(save_in, _OPTIMISED))
            # Weights in a separate file are memory-mapped instead of parsed.
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", "data"
            )
        return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"], enable_fallback=False)

    status = weights.stat()
    version = f"{onnxruntime.__version__}-{status.st_size}-{status.st_mtime_ns}"
    cached = cache_folder() / "models" / layout.short_hash(ascii(weights.resolve()), 12) / version
    with contextlib.suppress(Exception):  # The cached graph is missing or damaged.
        return start(cached / _OPTIMISED, levels.ORT_DISABLE_ALL)
    # The highest optimisation level is specific to one CPU, and home folders can be shared between machines.
    with contextlib.suppress(Exception):  # The disk is full, or another process is writing the cache.
        shutil.rmtree(cached.parent, ignore_errors=True)
        cached.parent.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            session = start(weights, levels.ORT_ENABLE_EXTENDED, scratch)
            Path(scratch).rename(cached)
        return session
    return start(weights, levels.ORT_ENABLE_EXTENDED)


@lru_cache(maxsize=2)
def load(files: ModelFiles) -> Model:
    try:
        return Model(files)
    except Exception as error:  # onnxruntime's errors have no narrower base.
        raise ModelError(f"the model in {files.tokenizer.parent} does not run ({error})") from error
