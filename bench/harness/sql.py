"""The jobs in DuckDB's SQL. A windowed one gives rows of window start in ms, key and values."""

from pathlib import Path

from .data import File
from .question import TOP, Question

# The exact answer lists this many pages of each window, so that it knows the count of a near miss.
_RUNNERS_UP = 1000


def fastest(question: Question, file: File) -> str:
    """DuckDB as a peer. Its approx_top_k gives no counts, so the top job is exact."""
    ranked = f"SELECT start, unnest(max_by((key, n), n, {TOP}), recursive := true) FROM counts GROUP BY start"
    return _query(question, file, "approx_count_distinct(item)", ranked)


def exact(question: Question, file: File) -> str:
    """For the top job, a row's values are the page's count and the window's total."""
    ranked = f"""
        SELECT *, sum(n) OVER (PARTITION BY start) FROM counts
        QUALIFY row_number() OVER (PARTITION BY start ORDER BY n DESC) <= {_RUNNERS_UP}"""
    return _query(question, file, "count(DISTINCT item)", ranked)


def listed(file: File, allow_list: Path) -> str:
    """How many records have a user who is on the list."""
    keys = f"read_csv('{allow_list}', header = false, columns = {{'key': 'VARCHAR'}})"
    return f"SELECT count(*) FROM {_scan(file, {'item': file.fields.user})} WHERE item IN (FROM {keys})"


def joined(left: File, right: File) -> str:
    """The users of each pair of records with the same group, at most five seconds apart."""
    columns = {"at_time": "time", "key": left.fields.group, "item": left.fields.user}
    # Equal ten-second slots keep the join from pairing all of a key's records first.
    return f"""
        SELECT a.item, b.item
        FROM (SELECT *, epoch_ms(at_time) AS ms, unnest([(ms - 5000) // 10000, (ms + 5000) // 10000]) AS slot
              FROM {_scan(left, columns)}) AS a
        JOIN (SELECT *, epoch_ms(at_time) AS ms, ms // 10000 AS slot FROM {_scan(right, columns)}) AS b
        USING (key, slot) WHERE abs(a.ms - b.ms) <= 5000"""


def matched(file: File) -> str:
    """The users of each 404, its group's next POST and the next 304 after that, in less than a minute."""
    columns = {"at_time": "time", "key": file.fields.group, "item": file.fields.user}
    # DuckDB guesses that few rows pass these filters, and would join them by nested loops.
    return f"""
        SET asof_loop_join_threshold = 0;
        WITH clicks AS MATERIALIZED {_scan(file, {**columns, "status": "status", "method": "method"})}
        SELECT a.item, b.item, c.item FROM (FROM clicks WHERE status = '404') AS a
        ASOF JOIN (FROM clicks WHERE method = 'POST') AS b ON a.key = b.key AND a.at_time < b.at_time
        ASOF JOIN (FROM clicks WHERE status = '304') AS c ON b.key = c.key AND b.at_time < c.at_time
        WHERE c.at_time - a.at_time < INTERVAL 1 MINUTE"""


def _query(question: Question, file: File, distinct: str, ranked: str) -> str:
    fields = file.fields
    columns, aggregates = {
        "distinct": ({"key": fields.group, "item": fields.user}, distinct),
        "window": ({"key": fields.group, "amount": fields.amount}, "count(*), sum(amount), min(amount), max(amount)"),
        "top": ({"key": fields.page}, "count(*) AS n"),
    }[question.job]
    size, step = question.window.size * 1000, question.window.checked_every * 1000
    start = f"epoch_ms(at_time) // {step} * {step}"
    source = _scan(file, {"at_time": "time", **columns})
    if step != size:
        start, source = f"{start} - back", f"{source}, range(0, {size}, {step}) AS steps(back)"
    grouped = f"SELECT {start} AS start, key, {aggregates} FROM {source}"
    if question.job == "top":
        return f"WITH counts AS ({grouped} WHERE key IS NOT NULL GROUP BY ALL) {ranked}"
    return f"{grouped} GROUP BY ALL"


def _scan(file: File, columns: dict[str, str]) -> str:
    """Reads the given paths under new names. Declaring only those spares DuckDB the rest."""
    types = {"at_time": "TIMESTAMP", "amount": "BIGINT"}
    leaves = {path: types.get(name, "VARCHAR") for name, path in columns.items()}
    if file.path.suffix == ".csv":
        reader = f"read_csv('{file.path}', header = true, types = {leaves})"
    else:
        reader = f"read_ndjson('{file.path}', columns = {_members(leaves)})"
    selected = ", ".join(f"record.{path} AS {name}" for name, path in columns.items())
    return f"(SELECT {selected} FROM {reader} AS record)"


def _members(leaves: dict[str, str]) -> dict[str, str]:
    """Turns the types of dotted paths into those of their first parts."""
    members = {}
    for name in dict.fromkeys(path.partition(".")[0] for path in leaves):
        inner = {path.partition(".")[2]: kind for path, kind in leaves.items() if path.startswith(f"{name}.")}
        struct = ", ".join(f'"{member}" {kind}' for member, kind in _members(inner).items())
        members[name] = leaves.get(name, f"STRUCT({struct})")
    return members
