"""The public data sets: where they come from, and how they reach this machine."""

import csv
import hashlib
import io
import json
import logging
import os
import tempfile
from importlib import resources
from pathlib import Path

from ..runtime import atomic_path, track

_GITHUB = "https://raw.githubusercontent.com"
MULAN_URL = f"{_GITHUB}/tsoumakas/mulan/43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label/"
BANKING_URL = (
    f"{_GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
    "/nlupp/data/banking/"
)
CHECKSUMS = dict(
    line.split()
    for line in (resources.files(__package__) / "_checksums.txt").read_text().splitlines()
)


# Each set's label column, where the file itself does not name its labels.
CATALOGUE: dict[str, str | None] = {
    "banking": "intents",
    "bibtex": None,
    "delicious": None,
    "emotions": None,
    "enron": None,
    "flags": None,
    "medical": None,
    "scene": None,
    "yeast": None,
}


def fetch(name: str) -> dict[str, Path]:
    """Return a set's files by name: from ``JOINTLABEL_DATA``, the cache, or else its source."""
    return {Path(file).name: _fetch_file(file) for file in CHECKSUMS if file.startswith(f"{name}/")}


def _fetch_file(file: str) -> Path:
    folder = os.environ.get("JOINTLABEL_DATA")
    if folder and not Path(folder).is_dir():
        raise FileNotFoundError(f"JOINTLABEL_DATA names {folder}, which is not a folder.")
    if folder and (local := Path(folder, file)).is_file():
        if not _is_intact(local.read_bytes(), file):
            raise ValueError(
                f"{local} is not the published file: its checksum differs. Replace it, or give "
                "its path instead of the catalogue name."
            )
        return local

    import pooch

    cached = Path(os.environ.get("JOINTLABEL_CACHE") or pooch.os_cache("jointlabel"), file)
    if not (cached.is_file() and _is_intact(cached.read_bytes(), file)):
        content = _build_banking() if file == "banking/banking.csv" else _download(MULAN_URL + file)
        if not _is_intact(content, file):
            raise OSError(
                f"The download of {file} has the wrong checksum, and was discarded. Try again, or "
                "set JOINTLABEL_DATA to a folder that holds the file."
            )
        cached.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(cached) as scratch:
            scratch.write_bytes(content)
    return cached


def _is_intact(content: bytes, file: str) -> bool:
    return hashlib.sha256(content).hexdigest() == CHECKSUMS[file]


def _download(url: str) -> bytes:
    import pooch

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            downloader = pooch.HTTPDownloader(timeout=30)
            return Path(
                pooch.retrieve(url, None, "file", folder, downloader=downloader)
            ).read_bytes()
    except OSError as error:
        raise OSError(
            f"Could not download {url} ({type(error).__name__}). Check the connection and try "
            "again, or set JOINTLABEL_DATA to a folder that holds the set."
        ) from error
    finally:
        logger.setLevel(level)


def _build_banking() -> bytes:
    """Join the twenty published folds into one table. The checksum is that of the table."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["text", "intents"])
    for fold in track(range(20), "Downloading banking"):
        content = _download(f"{BANKING_URL}fold{fold}.json")
        try:
            for record in json.loads(content):
                writer.writerow([record["text"], ";".join(record.get("intents", []))])
        except (ValueError, TypeError, LookupError, AttributeError):
            raise OSError(f"The download of banking's fold {fold} is damaged. Try again.") from None
    return text.getvalue().encode()
