"""A local file or standard input, as bytes or text that can be read more than once."""

import codecs
import hashlib
import importlib
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any

import webencodings

from stepsel.errors import DataError

_COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
COMPRESSED = (*_COMPRESSION_MODULES, ".zip", ".zst")
_FOLDER_OR_ITS_CLUTTER = re.compile(r"/$|(^|/)(__MACOSX/|\._|\.DS_Store$|Thumbs\.db$|desktop\.ini$)")


@dataclass(frozen=True, eq=False, repr=False)
class File:
    """An open input."""

    name: str
    suffix: str
    content: IO[bytes]
    size: int
    digest: Callable[[], str]  # waits for the SHA-256 of the bytes

    def rewound(self) -> IO[bytes]:
        self.content.seek(0)
        return self.content

    def share_read(self) -> float:
        return self.content.tell() / max(self.size, 1)

    def start(self) -> bytes:
        """The first bytes, unpacked."""
        with self._unpacking():
            return bytes(self._unpacked().read(512))

    def encoding(self, named: str) -> str:
        """That of its byte-order mark, if it has one."""
        if named.startswith("utf-32"):  # whose mark starts as that of UTF-16 does
            return named
        fallback = webencodings.Encoding(named, codecs.lookup("latin-1"))
        found = webencodings.decode(self.start(), fallback)[1]
        return named if found is fallback else codecs.lookup(found.name.removesuffix("le").removesuffix("be")).name

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        """The decoded content, with every line end as a line feed."""
        with self._unpacking():
            stream = io.TextIOWrapper(self._unpacked(), encoding="utf-8-sig" if encoding == "utf-8" else encoding)
            try:
                yield stream
            except UnicodeError:
                raise not_text(self.name, encoding) from None
            finally:
                if not stream.closed:
                    stream.detach()

    @property
    def is_packed(self) -> bool:
        return self.suffix in COMPRESSED

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except _unpacking_errors() as error:
            raise DataError(f"Cannot read {self.name}: it is damaged or cut short ({error}).") from error

    def _unpacked(self) -> Any:
        if not self.is_packed:
            return self.rewound()
        if self.suffix == ".zst":
            import pyarrow as pa

            return pa.CompressedInputStream(open(os.dup(self.rewound().fileno()), "rb", buffering=0), "zstd")
        if self.suffix == ".zip":
            import zipfile

            archive = zipfile.ZipFile(self.rewound())
            members = [m for m in archive.namelist() if not _FOLDER_OR_ITS_CLUTTER.search(m)]
            if len(members) != 1 or archive.getinfo(members[0]).flag_bits & 1:
                raise DataError(f"{self.name} must hold exactly one file, without a password. Unpack the one to read.")
            return archive.open(members[0])
        return importlib.import_module(_COMPRESSION_MODULES[self.suffix]).open(self.rewound())


def open_file(path: str, resources: ExitStack) -> File:
    """`resources` closes it. A pipe is first copied to a temporary file."""
    name = "standard input" if path == "-" else path
    if path == "-" and not hasattr(sys.stdin, "buffer"):
        raise DataError("Cannot read standard input: it is closed. Name a file in place of -.")
    try:
        stream: IO[bytes] = sys.stdin.buffer if path == "-" else resources.enter_context(open(path, "rb"))  # noqa: SIM115
        if path == "-" or not stream.seekable():
            stream, digest = _copied(stream, resources)
        else:
            again = resources.enter_context(open(path, "rb"))  # noqa: SIM115
            digest = resources.enter_context(ThreadPoolExecutor(1)).submit(_sha256, again).result
            resources.callback(again.close)  # on an error, ends the hashing before the pool waits for it
    except FileNotFoundError:
        remedy = "Download it first: stepsel reads local files." if "://" in path else "Check the path."
        raise DataError(f"{path} does not exist. {remedy}") from None
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror}.") from error
    return File(name, PurePath(path).suffix.lower(), stream, stream.seek(0, os.SEEK_END), digest)


def _copied(pipe: IO[bytes], resources: ExitStack) -> tuple[IO[bytes], Callable[[], str]]:
    copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(pipe, copy, 1 << 20)
    copy.seek(0)
    digest = _sha256(copy)
    return copy, lambda: digest


def not_text(name: str, encoding: str) -> DataError:
    return DataError(
        f"{name} is not {encoding.upper()} text. Name its encoding with --encoding, such as cp1252 (Western Windows), "
        "cp949 (Korean) or utf-16-le, or save it as CSV UTF-8."
    )


def _unpacking_errors() -> tuple[type[Exception], ...]:
    import lzma
    import zipfile
    import zlib

    return OSError, EOFError, NotImplementedError, lzma.LZMAError, zipfile.BadZipFile, zlib.error


def _sha256(stream: Any) -> str:
    digest = hashlib.sha256()
    while chunk := stream.read(4 << 20):
        digest.update(chunk)
    return digest.hexdigest()
