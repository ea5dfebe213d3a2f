"""SQLite's journal mode, which must suit the file system that the database is on."""

import sqlite3
from contextlib import closing
from pathlib import Path

from recli.shared.errors import InputError
from recli.shared.store.database import Database

# Write-ahead logging shares memory through a mapped file, which these do not keep in step.
_NETWORKED = (
    *("nfs", "cifs", "smb", "afs", "afpfs", "webdav", "lustre", "gpfs", "beegfs", "ceph"),
    *("glusterfs", "panfs", "wekafs", "gfs2", "ocfs2", "9p", "virtiofs", "fuse.", "macfuse"),
)


def choose_journal(database: Database, is_new: bool) -> None:
    """Write-ahead on a local disk. On a network's, a rollback journal, which needs only locks.

    It never changes back, since a disk that is local here may be another machine's network disk.
    """
    file = Path(str(database))
    system = _file_system(file.resolve().parent)
    is_networked = system.startswith(_NETWORKED)
    if not (is_networked or is_new):
        return
    database.engine.dispose()  # an open connection would keep the mode, and the settings for it
    with closing(sqlite3.connect(file, timeout=60)) as connection:
        try:
            connection.execute(f"PRAGMA journal_mode = {'DELETE' if is_networked else 'WAL'}")
        except sqlite3.OperationalError as error:
            raise InputError(
                f"SQLite cannot put {file} in the mode that suits {system} ({error}). Stop the "
                "other programs that have it open, or set RECLI_HOME to a local disk, or "
                "RECLI_DATABASE_URL to PostgreSQL."
            ) from None


def _file_system(folder: Path) -> str:
    import psutil

    mounts = [own for own in psutil.disk_partitions(True) if folder.is_relative_to(own.mountpoint)]
    # Of two at one place, as with an automounter, the later covers the earlier.
    return max(reversed(mounts), key=lambda own: len(own.mountpoint)).fstype if mounts else ""
