"""`muzero` as on an NFS client, which remembers a missing name until its folder is listed."""

import os
import sys
from pathlib import Path

from muzero.cli import main

missing = set()
stat, listdir = os.stat, os.listdir


def remembering_stat(path, **options):
    name = path.absolute() if isinstance(path, Path) else None
    if name and missing & {name, *name.parents}:
        raise FileNotFoundError(2, "No such file or directory", str(path))
    try:
        return stat(path, **options)
    except FileNotFoundError:
        missing.add(name)
        raise


def refreshing_listdir(path="."):
    missing.difference_update({name for name in set(missing) if name and name.parent == Path(path)})
    return listdir(path)


if __name__ == "__main__":
    if sys.argv[-1] != "0":  # A host sees its own writes at once, and the lead makes most.
        os.stat, os.listdir = remembering_stat, refreshing_listdir
    sys.exit(main())
