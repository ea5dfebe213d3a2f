"""SQLite's journal mode, which must suit the file system that the database is on."""

import sqlite3
from contextlib import closing
from pathlib import Path

from recli.shared.errors import InputError

# Write-ahead logging shares memory through a mapped file, which these do not keep in step.
_NETWORKED = (
    *("nfs", "cifs", "smb", "afs", "afpfs", "webdav", "lustre", "gpfs", "beegfs", "ceph"),
    *("glusterfs", "panfs", "wekafs", "gfs2", "ocfs2", "9p", "virtiofs", "fuse.", "macfuse"),
)


def choose_journal(file: Path) -> None:
    """Write-ahead on a local disk. On a network's, a rollback journal, which needs only locks."""
    system = _file_system(file.resolve().parent)
    wanted = "delete" if system.startswith(_NETWORKED) else "wal"
    with closing(sqlite3.connect(file, timeout=60)) as connection:
        try:
            connection.execute(f"PRAGMA journal_mode = {wanted}")
        except sqlite3.OperationalError as error:
            if wanted != "wal":  # the other mode is slower, and as safe
                raise InputError(
                    f"{file} is on {system}, and SQLite cannot change to the mode that is safe "
                    f"there ({error}). Stop the other programs that have it open, or set "
                    "RECLI_HOME to a local disk, or RECLI_DATABASE_URL to PostgreSQL."
                ) from None


def _file_system(folder: Path) -> str:
    import psutil

    mounts = [own for own in psutil.disk_partitions(True) if folder.is_relative_to(own.mountpoint)]
    # Of two at one place, as with an automounter, the later covers the earlier.
    return max(reversed(mounts), key=lambda own: len(own.mountpoint)).fstype if mounts else ""
