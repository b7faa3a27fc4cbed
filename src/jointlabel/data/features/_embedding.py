"""Sentence embeddings from an ONNX model, named on Hugging Face or kept in a folder."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...runtime import track

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_SETTINGS = ("1_Pooling/config.json", "sentence_bert_config.json")
_MAX_TOKENS = 256
# Beside n-grams of length about 1.
_LENGTH = 0.75


class Embedder:
    """Names one exact model. The model itself is loaded on use, and is never part of the state."""

    def __init__(self, name: str) -> None:
        self.name, self.revision = name, None
        if Path(name).expanduser().is_dir():
            self.name = str(Path(name).expanduser().resolve())
        folder = _locate(self.name, None)
        if folder != Path(self.name):
            self.revision = folder.name  # The hub's cache names a folder after its commit.
        model = _load(folder, _fingerprint(folder))
        self.checksum, self.width, self.length = model.checksum, len(model.embed("a")), _LENGTH

    def transform(self, texts: list[str]) -> np.ndarray:
        """Return vectors of one length, or zeros for a blank text."""
        folder = _locate(self.name, self.revision)
        model = _load(folder, _fingerprint(folder))
        if model.checksum != self.checksum:
            raise ValueError(
                f"The embedding model {self.name} is not the one used in training: its checksum "
                f"differs. Restore the files in {folder}, or train again."
            )
        codes, distinct = pd.factorize(np.array([text.strip() for text in texts], dtype=object))
        vectors = np.zeros((len(distinct), self.width), dtype=np.float32)
        # One text at a time: padding or quantised weights would let a batch change its rows.
        for index, text in enumerate(track(distinct, "Embedding")):
            if text:
                vectors[index] = self.length * _embed_once(model, text[: 40 * _MAX_TOKENS])
        return vectors[codes]


@dataclass(eq=False)
class _Model:
    session: Any
    tokenizer: Any
    first_token: bool
    checksum: str

    def embed(self, text: str) -> np.ndarray:
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        offered = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        inputs = {each.name: offered[each.name] for each in self.session.get_inputs()}
        names = [each.name for each in self.session.get_outputs()]
        wanted = "sentence_embedding" if "sentence_embedding" in names else names[0]
        vector = self.session.run([wanted], inputs)[0][0]
        if vector.ndim == 2:
            vector = vector[0] if self.first_token else vector.mean(axis=0)
        return vector / max(np.linalg.norm(vector), 1e-12)


@lru_cache(maxsize=20_000)
def _embed_once(model: _Model, text: str) -> np.ndarray:
    """Remember recent texts, since every fold of a small file embeds the same ones."""
    return model.embed(text)


def _locate(name: str, revision: str | None) -> Path:
    """Return the model's folder, downloading it if need be."""
    if revision is None and Path(name).is_dir():
        return Path(name)
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise FileNotFoundError(f"The embedding model's folder {name} does not exist.")
    return _download(name, revision)


@lru_cache
def _download(name: str, revision: str | None) -> Path:
    hub = _import_extra("huggingface_hub")

    def fetch(file: str) -> Path | None:
        try:
            return Path(hub.hf_hub_download(name, file, revision=revision))
        except hub.errors.EntryNotFoundError:
            return None

    try:
        folder = Path(hub.hf_hub_download(name, "tokenizer.json", revision=revision)).parent
        revision = folder.name
        any(fetch(file) for file in _WEIGHTS)
        for file in _SETTINGS:
            fetch(file)
    except Exception as error:  # The hub's errors share no base class across its versions.
        raise OSError(
            f"Could not fetch the embedding model {name!r} from Hugging Face "
            f"({type(error).__name__}). Check the name and the connection, or give a folder that "
            "holds tokenizer.json and model.onnx."
        ) from error
    return folder


def _fingerprint(folder: Path) -> tuple[tuple[str, int, int], ...]:
    """List the model's files, weights first, with what would show that one has changed."""
    weights = [file for file in _WEIGHTS if (folder / file).is_file()][:1]
    if not weights or not (folder / "tokenizer.json").is_file():
        raise FileNotFoundError(
            f"{folder} needs tokenizer.json, and model.onnx or onnx/model.onnx. Choose a model "
            "with ONNX weights, such as Xenova/all-MiniLM-L6-v2."
        )
    files = [*weights, "tokenizer.json", f"{weights[0]}_data", *_SETTINGS]
    stats = {file: (folder / file).stat() for file in files if (folder / file).is_file()}
    return tuple((file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items())


@lru_cache(maxsize=2)
def _load(folder: Path, files: tuple[tuple[str, int, int], ...]) -> _Model:
    onnxruntime, tokenizers = _import_extra("onnxruntime"), _import_extra("tokenizers")
    checksum, settings = hashlib.sha256(), {}
    for name, *_ in files:
        with (folder / name).open("rb") as file:
            checksum.update(hashlib.file_digest(file, "sha256").digest())
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        options.intra_op_num_threads = int(threads)
    try:
        for name, *_ in files:
            if name in _SETTINGS:
                settings.update(json.loads((folder / name).read_bytes()))
        tokenizer = _tokenizer(tokenizers, folder, settings.get("max_seq_length") or _MAX_TOKENS)
        session = onnxruntime.InferenceSession(
            str(folder / files[0][0]), options, providers=["CPUExecutionProvider"]
        )
        first_token = bool(settings.get("pooling_mode_cls_token"))
        model = _Model(session, tokenizer, first_token, checksum.hexdigest())
        model.embed("a")
    except Exception as error:  # Both libraries raise plain exceptions.
        raise ValueError(
            f"{folder} is damaged, or is not a sentence-embedding model ({str(error)[:200]})."
        ) from error
    return model


def _tokenizer(tokenizers: Any, folder: Path, max_tokens: int) -> Any:
    # Set in the description, since the library's methods for this changed in version 1.
    description = json.loads((folder / "tokenizer.json").read_bytes())
    description["padding"] = None
    description["truncation"] = {
        "max_length": min(max_tokens, _MAX_TOKENS),
        "direction": "Right",
        "strategy": "LongestFirst",
        "stride": 0,
    }
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _import_extra(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f"Embeddings need {name}, from the embed extra. In a clone of jointlabel, run: "
            'pip install ".[embed]"'
        ) from error
