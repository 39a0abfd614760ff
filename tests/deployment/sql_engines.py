"""SQLite, DuckDB and a private PostgreSQL server, each as a function of a table and a query."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
from psycopg import sql

_POSTGRES_TYPES = {"f": "float8", "i": "int8", "u": "int8", "b": "boolean", "M": "timestamp"}


def run_sqlite(table, query):
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("input", connection, index=False)
        return pd.read_sql(query, connection)


def run_duckdb(table, query):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        connection.register("frame", table)
        connection.execute("CREATE TABLE input AS SELECT * FROM frame")
        return connection.execute(query).df()


def find_postgres_programs():
    """Return the directory of initdb and pg_ctl, or None."""
    paths = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(path).parent for path in paths if path), None)


@contextmanager
def start_postgres():
    """Run a server that listens only on a Unix socket in a temporary directory."""
    # PostgreSQL refuses to run as root.
    programs, user = find_postgres_programs(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            command = [programs / name, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, capture_output=True)

        def run_postgres(table, query):
            columns = [
                sql.SQL("{} " + _POSTGRES_TYPES.get(dtype.kind, "text")).format(
                    sql.Identifier(name)
                )
                for name, dtype in table.dtypes.items()
            ]
            with psycopg.connect(host=directory, user="covey", dbname="postgres") as connection:
                cursor = connection.cursor()
                definition = sql.SQL(", ").join(columns)
                cursor.execute(sql.SQL("CREATE TEMPORARY TABLE input ({})").format(definition))
                with cursor.copy("COPY input FROM STDIN") as copy:
                    for row in table.astype(object).where(table.notna(), None).to_numpy().tolist():
                        copy.write_row(row)
                rows = cursor.execute(query).fetchall()
                return pd.DataFrame(rows, columns=[column.name for column in cursor.description])

        run_program(
            "initdb", "-U", "covey", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"
        )
        options = f"-k {directory} -c listen_addresses= -c fsync=off"
        run_program("pg_ctl", "-w", "-o", options, "-l", f"{directory}/log", "start")
        try:
            yield run_postgres
        finally:
            run_program("pg_ctl", "-w", "-m", "immediate", "stop")
