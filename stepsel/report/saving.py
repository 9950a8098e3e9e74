"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress

from stepsel.errors import StepselError, UsageError
from stepsel.io.parts.listing import files_in, is_several, would_be_part


def refuse_bad_destination(path: str, inputs: Iterable[str]) -> None:
    if os.path.isdir(path):
        raise UsageError(f"--output {path} is a folder. Name a file.")
    if not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise UsageError(f"--output {path}: its folder does not exist.")
    for given in inputs:
        if os.path.exists(path) and _is_among(path, given):
            raise UsageError(f"--output {path} would overwrite the input. Choose another name.")
        if would_be_part(path, given):
            raise UsageError(
                f"--output {path} is in {given}, so the next run would take it for data. Put it elsewhere."
            )


def _is_among(path: str, given: str) -> bool:
    with suppress(OSError):
        sources = [file.path for file in files_in(given)] if is_several(given) else [given]
        return any(os.path.samestat(os.stat(path), os.fstat(0) if each == "-" else os.stat(each)) for each in sources)
    return False


def refuse_bad_folder(path: str) -> None:
    if os.path.lexists(path) and not os.path.isdir(path):
        raise UsageError(f"--figures {path} is a file. Name a folder.")
    if not path or not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise UsageError(f"--figures {path}: the folder above it does not exist.")


def save_in_folder(folder: str, files: Mapping[str, bytes], inputs: Iterable[str]) -> list[str]:
    """The folder is made if need be. Returns the paths."""
    refuse_bad_folder(folder)
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise StepselError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    for name, content in files.items():
        save(os.path.join(folder, name), [content], inputs)
    return [os.path.join(folder, name) for name in files]


def save(path: str, chunks: Iterable[bytes], inputs: Iterable[str]) -> None:
    """The content goes to a new file beside the destination, which it replaces only once it is all on disk."""
    refuse_bad_destination(path, inputs)
    destination = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(destination), f".stepsel-{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe cannot be replaced
            with open(path, "wb") as device:
                device.writelines(chunks)
            return
        with open(draft, "xb") as file:
            if os.path.exists(destination):
                shutil.copymode(destination, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, destination)
    except OSError as error:
        raise StepselError(f"Cannot write {path}: {error.strerror}. It is as it was before.") from error
    finally:
        with suppress(OSError):
            os.remove(draft)
