"""Files and folders on a disk or in a bucket. This is the only module that tells the two apart.

A place in a bucket is a `upath.UPath`. It has the methods of a `pathlib.Path`, and is typed as one,
but the operating system's functions refuse it, so it cannot end up on the local disk by mistake.
A bucket has no folders, no renaming, no appending and no locks.
"""

import contextlib
import errno
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from muzero_envs.errors import InputError

if TYPE_CHECKING:
    from upath import UPath

Place = str | os.PathLike[str]
"""A path or a URL, as a user gives it."""

_EXTRAS = {"gs": "gcs", "gcs": "gcs", "s3": "s3", "s3a": "s3"}  # Which one holds each driver.
# One slash is enough, because `pathlib.Path` turns gs://bucket into gs:/bucket.
_URL = re.compile(r"([A-Za-z][\w+.-]+):/+(.*)")


def locate(place: Place) -> Path:
    """The path of a file or folder on a disk, with ~ expanded, or in a bucket that answers."""
    if not isinstance(place, str | os.PathLike) and hasattr(place, "storage_options"):
        return _in_bucket(place.protocol, place)
    text = os.fspath(place)
    if url := _URL.fullmatch(text):
        scheme, rest = url[1].lower(), url[2]
        return Path("/", rest) if scheme == "file" else _in_bucket(scheme, f"{scheme}://{rest}")
    if "://" in text:
        raise InputError(f"'{text}' is neither a path nor a URL such as gs://bucket/folder.")
    # Unlike `Path.expanduser`, this leaves ~name alone if no such user exists.
    path = Path(os.path.expanduser(text))  # noqa: PTH111
    return path.absolute() if _URL.fullmatch(str(path)) else path  # As ./gs:/name would be.


def _in_bucket(scheme: str, url: Any) -> Path:
    from fsspec.registry import get_filesystem_class, known_implementations, registry
    from upath import UPath

    is_users_own = scheme in registry and scheme not in known_implementations
    if not (scheme in _EXTRAS or scheme == "memory" or is_users_own):
        raise InputError(
            f"Cannot use {url}: the scheme '{scheme}' is not supported. Give a path on a disk, or "
            "a gs:// or s3:// URL."
        )
    if str(url) == f"{scheme}://":
        raise InputError(f"{url} names no bucket.")
    try:
        get_filesystem_class(scheme)
    except ImportError as error:
        raise InputError(f"{url} needs a driver: install muzero[{_EXTRAS[scheme]}].") from error
    try:
        # By default a driver remembers listings for ever, and misses what other processes write.
        path = UPath(url, use_listings_cache=False)
        with contextlib.suppress(FileNotFoundError):
            path.stat()
    except Exception as error:  # The drivers share no error type.
        raise InputError(f"Cannot reach {url}: {reason(error)}.") from error
    return cast(Path, path)


def is_local(path: Path) -> bool:
    return isinstance(path, Path)


def reason(error: BaseException) -> str:
    """The cause of a failure to read or write, in a few words and with no full stop."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return " ".join(text.split())[:200].rstrip(".")


def names_in(folder: Path) -> set[str]:
    """The names in a folder, or none if it is missing.

    Use this to find what another host has written. NFS remembers for up to a minute that it did not
    find a name, but it asks the server again before a listing.
    """
    try:
        return {entry.name for entry in folder.iterdir()}
    except (FileNotFoundError, NotADirectoryError):
        return set()


def appears(path: Path, seconds: float) -> bool:
    """Whether a file that another host has written can be seen from here within `seconds`."""
    deadline = time.monotonic() + seconds
    while path.name not in names_in(path.parent):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
        for folder in reversed(path.absolute().parents) if is_local(path) else ():
            with contextlib.suppress(PermissionError):
                names_in(folder)  # NFS may remember that one of the folders above was missing.
    return True


def make_folder(folder: Path, parents: bool = False) -> None:
    if is_local(folder):  # A driver would take this as a request for a new bucket.
        folder.mkdir(parents=parents, exist_ok=True)


def remove_file(path: Path) -> None:
    """Does nothing if the file is missing."""
    with contextlib.suppress(FileNotFoundError):
        if is_local(path):
            path.unlink()
        else:  # `unlink` and `rm` would read brackets in a folder's name as a pattern.
            _remote(path).fs.rm_file(_remote(path).path)


def remove_folder(folder: Path) -> None:
    """Removes as much as it can. NFS keeps a file that somebody is reading."""
    if is_local(folder):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            for name in _files_beneath(folder):
                remove_file(folder / name)


def free_bytes(folder: Path) -> int | None:
    """The room for a folder that need not exist yet, or None if no limit is known."""
    if not is_local(folder):
        return None
    usage = shutil.disk_usage(next(p for p in (folder, *folder.resolve().parents) if p.exists()))
    return usage.free if usage.total else None  # Some mounted buckets report a size of 0.


@contextlib.contextmanager
def streaming(path: Path) -> Iterator[IO[bytes]]:
    """A file that outlasts a power cut once it is closed. A failure may leave part of it."""
    with path.open("wb") as file:
        yield file
        if is_local(path):
            file.flush()
            try:
                os.fsync(file.fileno())
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
                    raise


def write_whole(path: Path, contents: str | bytes) -> None:
    """Writes a file so that a reader, or a kill, finds either all of it or what was there."""
    data = contents.encode() if isinstance(contents, str) else contents
    if is_local(path):
        draft = path.with_name(f".{path.name}.draft")
        try:
            with streaming(draft) as file:
                file.write(data)
            draft.replace(path)
        except OSError:
            draft.unlink(missing_ok=True)
            raise
    else:
        _remote(path).fs.pipe_file(_remote(path).path, data)


@contextlib.contextmanager
def local_copy(folder: Path) -> Iterator[Path]:
    """`folder`, or a temporary copy of it, for a library that reads only from a disk."""
    if is_local(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        for name in _files_beneath(folder):
            make_folder((copy := Path(scratch, name)).parent, parents=True)
            copy.write_bytes((folder / name).read_bytes())
        yield Path(scratch)


@contextlib.contextmanager
def local_draft(path: Path) -> Iterator[Path]:
    """`path`, or a temporary file that is then sent there, for a program that needs a disk."""
    if is_local(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        yield (draft := Path(scratch, path.name))
        write_whole(path, draft.read_bytes())


def _files_beneath(folder: Path) -> list[str]:
    """The paths of a remote folder's files, relative to it."""
    prefix = _remote(folder).path
    return [key.removeprefix(prefix).lstrip("/") for key in _remote(folder).fs.find(prefix)]


def _remote(path: Path) -> "UPath":
    return cast("UPath", path)
