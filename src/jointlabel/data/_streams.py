"""Opening a file: unpacking it within limits, and finding its encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from . import _limits
from ._options import listed, option

PACKERS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_MAGIC = {rb"\x1f\x8b": gzip, rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2, rb"\xfd7zXZ\x00": lzma}
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UNPACKING_ERRORS = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_PADDING = re.compile(r'(?<![\d\x00])\x00{1,255}(?=[",;|\t\r\n])')
_BLOCK = 2**20


def inner_name(path: Path) -> Path:
    """Return a file's name without its compression ending."""
    if path.suffix.lower() == ".zip":
        with _open_zip(path) as archive:
            return Path(_only_member(archive, path).filename.rpartition("/")[2])
    return Path(path.stem if path.suffix.lower() in PACKERS else path.name)


def damaged(path: Path, cause: object) -> ValueError:
    """Return the error for a file that cannot be taken apart."""
    return ValueError(
        f"{path} is cut off or damaged ({str(cause).strip().rstrip('.')[:200]}). "
        "Copy or export it again."
    )


def check_unpacked(path: Path, size: int) -> None:
    """Refuse a compressed file that unpacks to an unreal ``size``."""
    if size > _limits.UNPACKED_BYTES and size > _limits.UNPACKED_RATIO * path.stat().st_size:
        raise ValueError(
            f"{path} unpacks to over {_limits.UNPACKED_BYTES // 2**20:,} MB and over "
            f"{_limits.UNPACKED_RATIO} times its size, which is the limit. If it is sound, "
            "save it uncompressed."
        )


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it if its first bytes show that it is compressed."""
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb"))
        start = file.peek(16)
        packer = next((packer for mark, packer in _MAGIC.items() if re.match(mark, start)), None)
        if packer:
            file = io.BufferedReader(_Unpacked(stack.enter_context(packer.open(file)), path))
        elif path.suffix.lower() == ".zip":
            archive = stack.enter_context(_open_zip(path))
            member = _only_member(archive, path)
            try:
                file = stack.enter_context(archive.open(member))
            except (*_UNPACKING_ERRORS, RuntimeError, ValueError) as error:
                raise damaged(path, error) from None
            file = io.BufferedReader(_Unpacked(file, path))
        yield file


def read_lines(path: Path, encoding: str, *, padded: bool = False) -> Generator[str, None, None]:
    """Yield a text file's lines with their own endings, and without a byte-order mark.

    ``padded`` drops the zero bytes that fixed-width exports leave at the end of a cell.
    """
    with open_binary(path) as file, io.TextIOWrapper(file, encoding, newline="") as text:
        number = 0
        try:
            while line := text.readline(_limits.LINE_CHARACTERS + 1):
                number += 1
                if len(line) > _limits.LINE_CHARACTERS:
                    raise ValueError(
                        f"{path}, line {number}: over {_limits.LINE_CHARACTERS:,} characters, "
                        "which is the limit. Check that this is the right file."
                    )
                if padded and "\0" in line:
                    line = _PADDING.sub("", line)
                if "\0" in line:
                    raise ValueError(
                        f"{path}, line {number}: holds zero bytes, so the file is damaged or is "
                        f"not text. Export it again, or set {option('encoding')}."
                    )
                yield line if number > 1 else line.lstrip("\ufeff")
        except UnicodeError:
            raise ValueError(
                f"{path} is not valid {encoding} text. It is cut off or damaged, or needs "
                f"another {option('encoding')}."
            ) from None


def find_encoding(path: Path) -> str:
    """Return a text file's encoding, with a warning if that had to be guessed."""
    with open_binary(path) as file:
        block = file.read(_BLOCK)
        for mark, name in _MARKS:
            if block.startswith(mark):
                return name
        even, odd = block[:200:2].count(0), block[1:200:2].count(0)
        if max(even, odd) > 4 * min(even, odd) + min(len(block), 200) // 8:
            return "utf-16-be" if even > odd else "utf-16-le"
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        # The whole file is checked, since its first accent may come on its last line.
        while block:
            text = decoder.decode(block)
            if invalid := text.count("\ufffd") - block.count("\ufffd".encode()):
                valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
                return "utf-8" if valid > invalid or b"\0" in block else _guess(path, block)
            block = file.read(_BLOCK)
        pending = decoder.getstate()[0]
        return _guess(path, pending) if len(pending) == 1 and pending[0] > 0xE2 else "utf-8"


def _guess(path: Path, block: bytes) -> str:
    """Choose among the encodings that came before Unicode."""
    runs = re.findall(rb"[\x80-\xff]+", block)
    # Statistics are poor on mostly plain text, where lone accents nearly always mean Windows.
    name = "cp1252"
    if sum(map(len, runs)) > 1.6 * len(runs) or re.search(rb"[\x81\x8d\x8f\x90\x9d]", block):
        sample = b"\n".join(line for line in block.splitlines()[:2000] if not line.isascii())
        best = charset_normalizer.from_bytes(sample, cp_exclusion=["utf_16_be", "utf_16_le"]).best()
        if best is not None and "cp1252" not in best.could_be_from_charset:
            name = best.encoding
    warnings.warn(
        f"{path} is not UTF-8, and was read as {name}. If its letters look wrong, set "
        f"{option('encoding')}.",
        stacklevel=2,
    )
    return name


class _Unpacked(io.RawIOBase):
    """A decompressor that counts its bytes and words its errors."""

    def __init__(self, file: Any, path: Path) -> None:
        self._file, self._path, self._size = file, path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._file.readinto(buffer)
        except _UNPACKING_ERRORS as error:
            raise damaged(self._path, error) from None
        self._size += count
        check_unpacked(self._path, self._size)
        return count


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise damaged(path, error) from None


def _only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not re.search(r"(^|/)(\.|__MACOSX/)|/$", member.filename)
    ]
    if len(members) != 1:
        names = listed(member.filename for member in members) or "nothing"
        raise ValueError(f"{path} must hold one file, and holds {names}. Unpack it first.")
    return members[0]
