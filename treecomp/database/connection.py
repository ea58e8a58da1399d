"""One way to ask any engine a question. Nothing here writes."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from uuid import uuid4

from treecomp.emit.dialects import DIALECTS, dialect_name
from treecomp.errors import TreecompError, needs_extra, require, unknown

_ENGINE_OF_MODULE = {
    "sqlite3": "sqlite",
    "duckdb": "duckdb",
    "psycopg": "postgres",
    "psycopg2": "postgres",
    "pg8000": "postgres",
    "pymysql": "mysql",
    "MySQLdb": "mysql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "pyspark": "spark",
    "chdb": "clickhouse",
    "clickhouse_connect": "clickhouse",
    "clickhouse_driver": "clickhouse",
    "pymssql": "sqlserver",
    "snowflake": "snowflake",
    "google": "bigquery",
}
_SCHEMES = ("sqlite", "duckdb", "postgresql", "postgres", "mysql", "mariadb", "spark")
# Up to the last @, so that a password may hold any character.
_URL = re.compile(
    r"(?P<scheme>\w+)(\+\w+)?://((?P<user>[^:/@]*)(:(?P<password>.*))?@)?(?P<rest>.*)", re.DOTALL
)


class DatabaseError(TreecompError):
    """The engine refused a query, or went away."""


def module_of(item: object) -> str:
    return type(item).__module__.partition(".")[0].lstrip("_")


class Database:
    def __init__(
        self, connection: Any, dialect: str | None = None, secrets: Sequence[str] = ()
    ) -> None:
        self.connection, self._secrets, self._module = connection, secrets, module_of(connection)
        require(
            hasattr(connection, "cursor") or self._module == "pyspark",
            "Give a DB-API connection, a Spark session or a URL.",
        )
        self.engine = dialect_name(_ENGINE_OF_MODULE.get(self._module) or dialect)
        self.dialect = DIALECTS[self.engine]

    def rows(self, sql: str) -> list[Any]:
        return self.query(sql)[1]

    def query(self, sql: str) -> tuple[list[tuple[str, Any]], list[Any]]:
        """Each column's name and the driver's code for its type, and the rows."""
        with self.asking():
            if self._module == "pyspark":
                frame = self.connection.sql(sql)
                return frame.dtypes, frame.collect()
            # A DuckDB cursor is a new connection, which would not see temporary tables.
            cursor = (
                nullcontext(self.connection)
                if self._module == "duckdb"
                else closing(self.connection.cursor())
            )
            # A failed query must not spoil a transaction that the user has open.
            with (
                self.connection.transaction() if self._module == "psycopg" else nullcontext(),
                cursor as active,
            ):
                active.execute(sql)
                rows = [
                    tuple(row.values()) if isinstance(row, dict) else row
                    for row in active.fetchall()
                ]
                return [(column[0], column[1]) for column in active.description or ()], rows

    @contextmanager
    def spark_view(self, frame: Any) -> Iterator[str]:
        """A name for a DataFrame, which lasts for the block and belongs to this session alone."""
        name = f"treecomp_{uuid4().hex}"
        with self.asking():
            frame.createTempView(name)
        try:
            yield name
        finally:
            with suppress(Exception):  # the session may be gone, and that error is the one to show
                self.connection.catalog.dropTempView(name)

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each driver has its own family of errors
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise DatabaseError(
                f"The query on {self.engine} failed: {_reason(error, self._secrets)}"
            ) from None


def _reason(error: Exception, secrets: Sequence[str]) -> str:
    text = str(error).strip() or type(error).__name__
    for secret in secrets:
        text = text.replace(secret, "***")
    return text.splitlines()[0][:300]


@contextmanager
def connected(source: Any, dialect: str | None = None) -> Iterator[Database]:
    """A URL is opened read-only and closed again. A connection stays the caller's."""
    if not isinstance(source, str):
        yield Database(source, dialect)
        return
    url = _URL.fullmatch(source)
    if url is None:
        raise TreecompError(
            "A database URL looks like duckdb:///file.duckdb or postgresql://user@host/name."
        )
    if url["scheme"] not in _SCHEMES:
        raise unknown("kind of database URL", url["scheme"], _SCHEMES)
    engine, settings = dialect_name(url["scheme"]), dict(parse_qsl(url["rest"].partition("?")[2]))
    passwords = [url["password"] or "", *re.findall(r"password=([^&]*)", source)]
    secrets = [form for word in passwords if word for form in (word, unquote(word))]
    try:
        connection = _open(engine, url, settings)
    except TreecompError:
        raise
    except Exception as error:
        raise DatabaseError(f"Cannot connect to {engine}: {_reason(error, secrets)}") from None
    with nullcontext() if engine == "spark" else closing(connection):
        yield Database(connection, engine, secrets)


def _open(engine: str, url: re.Match[str], settings: dict[str, str]) -> Any:
    login = {name: unquote(url[name]) for name in ("user", "password") if url[name]}
    path = url["rest"].removeprefix("/")
    in_memory = path in ("", ":memory:")
    if engine in ("sqlite", "duckdb"):
        require(
            in_memory or Path(path).is_file(),
            f"{path}: no such file. An absolute path takes four slashes.",
        )
    if engine == "sqlite":
        return sqlite3.connect(
            ":memory:" if in_memory else f"{Path(path).resolve().as_uri()}?mode=ro", uri=True
        )
    with needs_extra(engine):
        if engine == "duckdb":
            import duckdb

            connection = duckdb.connect(":memory:" if in_memory else path, read_only=not in_memory)
            return connection.execute("SET enable_progress_bar = false")
        if engine == "postgres":
            import psycopg

            extra: dict[str, Any] = {
                "connect_timeout": settings.get("connect_timeout", 15),
                **login,
            }
            server = psycopg.connect(f"postgresql://{url['rest']}", **extra)
            server.read_only = True
            return server
        if engine == "mysql":
            import pymysql

            place = urlsplit(f"//{url['rest']}")
            address = {
                "host": place.hostname,
                "port": place.port or 3306,
                "database": unquote(place.path[1:]) or None,
            }
            return pymysql.connect(
                init_command="SET SESSION TRANSACTION READ ONLY", **address | settings | login
            )
        from pyspark.sql import SparkSession

        master = path if path.startswith("local") else f"spark://{path}"
        return (SparkSession.builder.master(master) if path else SparkSession.builder).getOrCreate()
