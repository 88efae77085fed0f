"""The log's format version, and the steps from each version to the next."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

if TYPE_CHECKING:
    from alembic.operations import Operations

Migration = Callable[["Operations"], None]

# MIGRATIONS[n] turns format n into n + 1. It may rewrite events as well as tables.
MIGRATIONS: dict[int, Migration] = {}


def migrate(connection: Connection, file: Path, version: int, target: int, steps: Mapping[int, Migration]) -> None:
    """All steps or none, with a copy of the old log left beside it."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    with closing(sqlite3.connect(file)) as old, closing(sqlite3.connect(f"{file}.v{version}")) as copy:
        old.backup(copy)
    with connection.begin():
        operations = Operations(MigrationContext.configure(connection))
        for step in range(version, target):
            steps[step](operations)
        connection.exec_driver_sql("DELETE FROM views")
        connection.exec_driver_sql(f"PRAGMA user_version = {target}")
