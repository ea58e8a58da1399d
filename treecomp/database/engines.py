"""What learning in place needs to know of each engine, beyond its dialect."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Engine:
    hash: str  # a whole number from 0 to 2^31 - 1, of {values} and a {seed}
    each_of: str  # a row for each of {values}
    numbered: str  # the same, as the columns `place` and `value`; {places} counts from 0
    product: str  # of two whole numbers, and wide enough to be summed exactly
    item: str = ""  # of {values}, at an {index} that counts from 0
    bin: str | None = None  # how many of the {cuts} lie at or below {x}, if a function says so
    fence: str = ""  # keeps a subquery's expressions from being computed at each use


ENGINES = {
    "duckdb": Engine(
        hash="CAST(hash(hash({values}) >> 1, {seed}) >> 33 AS BIGINT)",
        each_of="unnest([{values}])",
        numbered="unnest([{places}]) AS place, unnest([{values}]) AS value",
        product="CAST({0} AS HUGEINT) * {1}",
        item="[{values}][{index} + 1]",
    ),
    "postgres": Engine(
        hash="(hashint8extended(hash_record_extended(ROW({values}), {seed}), 1) & 2147483647)",
        each_of="unnest(ARRAY[{values}])",
        numbered="unnest(ARRAY[{places}]) AS place, unnest(ARRAY[{values}]) AS value",
        product="{0}::numeric * {1}",
        bin="width_bucket({x}::float8, ARRAY[{cuts}]::float8[])",
        fence=" OFFSET 0",
    ),
    "spark": Engine(
        hash="(xxhash64({seed}, {values}) & 2147483647)",
        each_of="explode(array({values}))",
        numbered="posexplode(array({values})) AS (place, value)",
        product="CAST({0} AS DECIMAL(19, 0)) * CAST({1} AS DECIMAL(15, 0))",
        bin="CAST({x} AS DOUBLE)",  # for its Bucketizer
    ),
}
