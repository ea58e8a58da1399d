"""Real SQL engines. Rows reach them through their drivers, never through our own literals."""

import glob
import importlib
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest

from treecomp.audit.running import runners
from treecomp.database.connection import Database
from treecomp.ir.kinds import KINDS

MYSQLS = ["mariadb", "mysql"]
NAMES = ["sqlite", "duckdb", "postgres", *MYSQLS, "spark", "clickhouse", "trino"]
SLOW = ["spark", "trino", "java", "go", "csharp", "excel", "pmml", "dbt"]
ARROW = {"number": pa.float64(), "text": pa.string(), "boolean": pa.bool_(), "code": pa.int64()}


def need(found, what):
    """A user's test run skips what the machine lacks. CI does not."""
    if not found:
        (pytest.fail if os.environ.get("TREECOMP_REQUIRE_ALL") else pytest.skip)(
            f"{what} is not installed"
        )
    return found


def program(name, *folders):
    return need(shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]])), name)


def module(name):
    need(importlib.util.find_spec(name.partition(".")[0]), name)
    return importlib.import_module(name)


class Engine:
    def __init__(self, name, connection, url=None):
        self.name, self.connection, self.url = name, connection, url
        self.database = Database(connection, name)
        self.dialect = self.database.dialect
        self.folder = None

    def rows(self, sql):
        return [tuple(row) for row in self.database.rows(sql)]

    def execute(self, sql):
        if self.name in ("spark", "duckdb", "sqlite"):
            getattr(self.connection, "sql" if self.name == "spark" else "execute")(sql)
        else:
            with closing(self.connection.cursor()) as cursor:
                cursor.execute(sql)
                if self.name == "trino":  # A statement runs only while its result is fetched.
                    cursor.fetchall()

    def load(self, kinds, rows, table="t", types=None):
        """A table with a column `row_id`, and one for each name in `kinds`."""
        kinds = {"row_id": "code", **kinds}
        cells = [
            [number, *(row[name] for name in list(kinds)[1:])] for number, row in enumerate(rows)
        ]
        names = list(map(self.dialect.quote, kinds))
        declared = [
            (types or {}).get(name) or self.dialect.types[KINDS[kind].type]
            for name, kind in kinds.items()
        ]
        arrow = pa.table(
            [
                pa.array([row[i] for row in cells], ARROW[kind])
                for i, kind in enumerate(kinds.values())
            ],
            [f"c{i}" for i in range(len(kinds))],
        )
        if self.name in ("spark", "clickhouse"):
            path = os.path.join(self.folder, f"{time.monotonic_ns()}.parquet")
            pyarrow.parquet.write_table(arrow, path)
            columns = ", ".join(
                f"CAST(c{i} AS {form}) AS {name}"
                for i, (name, form) in enumerate(zip(names, declared, strict=True))
            )
            if self.name == "spark":
                self.execute(
                    f"CREATE OR REPLACE TEMPORARY VIEW {table} AS SELECT "
                    f"{columns} FROM parquet.`{path}`"
                )
            else:
                self.execute(
                    f"CREATE OR REPLACE TABLE {table} ENGINE = Memory AS SELECT "
                    f"{columns} FROM file('{path}')"
                )
            return
        self.execute(f"DROP TABLE IF EXISTS {table}" + " CASCADE" * (self.name == "postgres"))
        self.execute(
            f"CREATE TABLE {table} ({', '.join(map('{} {}'.format, names, declared, strict=True))})"
        )
        if self.name == "duckdb":
            self.connection.from_arrow(arrow).insert_into(table)
            return
        if self.name == "trino":  # Its driver has no parameters of its own, so text goes as hex.
            texts = [
                [
                    c.encode().hex() if isinstance(c, str) else c if c is None else json.dumps(c)
                    for c in row
                ]
                for row in cells
            ]
            own = (
                f"CAST({f'from_utf8(from_hex(c[{n}]))' if kind == 'text' else f'c[{n}]'} AS {form})"
                for n, (kind, form) in enumerate(zip(kinds.values(), declared, strict=True), 1)
            )
            packed = f"CAST(json_parse('{json.dumps(texts)}') AS ARRAY(ARRAY(VARCHAR)))"
            self.execute(
                f"INSERT INTO {table} SELECT {', '.join(own)} FROM UNNEST({packed}) AS t (c)"
            )
            return
        marks = ", ".join(["?" if self.name == "sqlite" else "%s"] * len(kinds))
        with closing(self.connection.cursor()) as cursor:
            cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", cells)

    def answers(self, expression, table="t"):
        return [row[0] for row in self.rows(f"SELECT {expression} FROM {table} ORDER BY row_id")]


class Pool(ExitStack):
    def __init__(self):
        super().__init__()
        self.started = {}

    def get(self, name):
        if name not in self.started:
            folder = self.enter_context(tempfile.TemporaryDirectory())
            self.started[name] = Engine(
                name.replace("mariadb", "mysql"), *getattr(self, name)(folder)
            )
            self.started[name].folder = folder
        return self.started[name]

    def sqlite(self, _):
        return [self.enter_context(closing(sqlite3.connect(":memory:", isolation_level=None)))]

    def duckdb(self, _):
        return [self.enter_context(duckdb.connect())]

    def postgres(self, folder):
        psycopg, debian = module("psycopg"), sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1:]
        self._serve(
            folder,
            "postgres",
            [
                program("initdb", *debian),
                "-D",
                "data",
                "-U",
                "tester",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "--no-sync",
            ],
            [
                program("postgres", *debian),
                "-D",
                "data",
                "-k",
                folder,
                "-c",
                "listen_addresses=",
                "-c",
                "fsync=off",
                "-c",
                "jit=off",
            ],
        )
        url = f"postgresql://tester@/postgres?host={folder}"
        return self._connected(lambda: psycopg.connect(url, autocommit=True)), url

    def mariadb(self, folder):
        install = [program("mariadb-install-db"), "--auth-root-authentication-method=normal"]
        return self._like_mysql(folder, install, [program("mariadbd", "/usr/sbin")])

    def mysql(self, folder):
        """MariaDB installs a mysqld of its own."""
        found = (shutil.which("mysqld", path=path) for path in os.environ["PATH"].split(os.pathsep))
        server = need(
            next((p for p in found if p and "maria" not in os.path.realpath(p)), None), "MySQL"
        )
        return self._like_mysql(
            folder, [server, "--initialize-insecure"], [server, "--mysqlx=off", "--skip-log-bin"]
        )

    def _like_mysql(self, folder, prepare, serve):
        pymysql, place = module("pymysql"), f"{folder}/socket"
        serve = [
            *serve,
            f"--socket={place}",
            "--skip-networking",
            "--character-set-server=utf8mb4",
            "--innodb-flush-log-at-trx-commit=0",
        ]
        own = ["--no-defaults", f"--datadir={folder}/data"]
        self._serve(folder, "mysql", *([first, *own, *rest] for first, *rest in (prepare, serve)))
        connection = self._connected(
            lambda: pymysql.connect(unix_socket=place, user="root", autocommit=True)
        )
        connection.query("CREATE DATABASE IF NOT EXISTS test")
        connection.select_db("test")
        return connection, f"mysql://root@localhost/test?unix_socket={place}"

    def spark(self, folder):
        module("pyspark"), program("java")
        from pyspark.sql import SparkSession

        options = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": folder,
        }
        session = SparkSession.builder.master("local[2]").config(map=options).getOrCreate()
        session.sparkContext.setLogLevel("OFF")
        self.callback(session.stop)
        return [session]

    def trino(self, folder):
        """Only its memory connector is loaded, which saves most of its start."""
        client, home = (
            module("trino"),
            Path(program("trino-server")).parents[1] / "opt/trino-server",
        )
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        Path(folder, "etc/catalog").mkdir(parents=True)
        Path(folder, "plugin").mkdir()
        Path(folder, "plugin/memory").symlink_to(home / "plugin/memory")
        Path(folder, "etc/catalog/memory.properties").write_text("connector.name=memory")
        Path(folder, "config").write_text(
            "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n"
            "query.max-history=10\nquery.min-expire-age=10s\n"
        )
        flags = ["-Xmx3g", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true"]
        command = [program("java"), *flags, "-Dconfig=config", "-cp", f"{home}/lib/*"]
        self._serve(folder, None, ["true"], [*command, "io.trino.server.TrinoServer"])

        def connect():
            connection = client.dbapi.connect(
                "127.0.0.1", port, "tester", catalog="memory", schema="default"
            )
            connection.cursor().execute("CREATE TABLE started AS SELECT 1 AS x").fetchall()
            return connection

        return [self._connected(connect)]

    def clickhouse(self, _):
        module("chdb")
        from chdb import session

        return [ClickHouse(self.enter_context(closing(session.Session())))]

    def _serve(self, folder, user, prepare, serve):
        """Neither server runs as root."""
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if user and os.geteuid() == 0:
            shutil.chown(folder, user)
            options["user"] = user
        subprocess.run(prepare, check=True, **options)
        server = subprocess.Popen(serve, **options)
        self.callback(server.wait)
        self.callback(server.terminate)

    def _connected(self, connect):
        for _ in range(600):
            try:
                return self.enter_context(closing(connect()))
            except Exception:
                time.sleep(0.2)
        return connect()


class ClickHouse:
    """DB-API over Arrow, which keeps NULL, NaN and every bit of a double."""

    def __init__(self, session):
        self.session = session

    def cursor(self):
        return ClickHouse(self.session)

    def execute(self, sql):
        result = self.session.query(sql, "Arrow").bytes()
        self.table = pa.ipc.open_file(result).read_all() if result else pa.table({})
        self.description = [(name, None) for name in self.table.column_names]

    def fetchall(self):
        return list(zip(*(column.to_pylist() for column in self.table.columns), strict=True))

    def close(self):
        pass


def runner(name):
    """The runner of a language, if what it needs is there."""
    need(not runners()[name].lacks(), runners()[name].lacks())
    return runners()[name]


def rounds(name, most):
    """Some programs take seconds to start."""
    return max(most // 6, 2) if name in SLOW else most
