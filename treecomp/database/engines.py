"""What learning in place needs to know of each engine, beyond its dialect."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Engine:
    hash: str  # a whole number from 0 to 2^31 - 1, of {values} and a {seed}
    each_of: str  # a row for each of {values}
    quantiles: str  # the values of {x} at the {shares}
    product: str  # of two whole numbers, and wide enough to be summed exactly
    bin: str | None = None  # how many of the {cuts} lie below {x}, if it has a way better than CASE
    fence: str = ""  # keeps a subquery's expressions from being computed at each use


ENGINES = {
    "duckdb": Engine(
        hash="CAST(hash(hash({values}) >> 1, {seed}) >> 33 AS BIGINT)",
        each_of="unnest([{values}])",
        quantiles="quantile_disc({x}, [{shares}])",
        product="CAST({0} AS HUGEINT) * {1}",
    ),
    "postgres": Engine(
        hash="(hashint8extended(hash_record_extended(ROW({values}), {seed}), 1) & 2147483647)",
        each_of="unnest(ARRAY[{values}])",
        quantiles="percentile_disc(ARRAY[{shares}]) WITHIN GROUP (ORDER BY {x})",
        product="{0}::numeric * {1}",
        bin="width_bucket({x}::float8, ARRAY[{cuts}])",
        fence=" OFFSET 0",
    ),
    "spark": Engine(
        hash="(xxhash64({seed}, {values}) & 2147483647)",
        each_of="explode(array({values}))",
        quantiles="percentile({x}, array({shares}))",
        product="CAST({0} AS DECIMAL(19, 0)) * CAST({1} AS DECIMAL(15, 0))",
    ),
}
