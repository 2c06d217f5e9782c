"""Runs a dashboard's SQL on the embedded store, if all that it does is read the result tables.

chDB has no users, and its `readonly` setting still lets a query read and write files. So the
engine's own parser decides: a statement runs only if every node of its syntax tree is allowed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from pqmeter_store.embedded import EmbeddedEngine
from pqmeter_store.engine import StoreError

_FORMATS = ("Native", "JSON", "TabSeparated", "TabSeparatedWithNames", "CSV", "CSVWithNames")
_LIMITS = (
    "readonly = 1, max_execution_time = 30, max_memory_usage = 1000000000, "
    "max_result_bytes = 100000000, compile_expressions = 0, compile_aggregate_expressions = 0"
)
_NODES = """
    SelectWithUnionQuery SelectQuery Subquery ExpressionList Identifier Literal Function Asterisk
    QualifiedAsterisk TablesInSelectQuery TablesInSelectQueryElement TableExpression
    TableIdentifier TableJoin ArrayJoin OrderByElement WindowDefinition
"""
# None takes a function as an argument, and none samples, as plain `quantile` does.
_FUNCTIONS = """
    and or not equals notEquals less lessOrEquals greater greaterOrEquals in notIn like notLike
    ilike notILike isNull isNotNull if multiIf caseWithExpression ifNull nullIf coalesce CAST
    plus minus multiply divide modulo negate intDiv abs round floor ceil sqrt exp log log10 pow
    least greatest array tuple arrayElement tupleElement arrayJoin length empty notEmpty
    count countIf countDistinct uniqExact sum sumIf min minIf max maxIf avg avgIf any argMin argMax
    quantileExactWeighted row_number rank dense_rank
    concat lower upper substring replaceAll startsWith endsWith position
    toString toFloat64 toInt32 toInt64 toUInt8 toUInt32 toUInt64 toBool
    now today toDate toDateTime toDateTime64 toUnixTimestamp dateDiff formatDateTime toMonday
    toStartOfMinute toStartOfFiveMinutes toStartOfTenMinutes toStartOfFifteenMinutes toStartOfHour
    toStartOfDay toStartOfWeek toStartOfMonth toStartOfQuarter toStartOfYear toStartOfInterval
    toIntervalSecond toIntervalMinute toIntervalHour toIntervalDay version timezone currentDatabase
    dateTrunc date_trunc date_diff dateAdd dateSub dateName age yesterday now64 toTimeZone toDate32
    toYear toQuarter toMonth toWeek toISOWeek toDayOfYear toDayOfMonth toDayOfWeek toHour toMinute
    toSecond toYYYYMM toYYYYMMDD toStartOfSecond toLastDayOfMonth fromUnixTimestamp
    parseDateTimeBestEffort toIntervalWeek toIntervalMonth toIntervalQuarter toIntervalYear
    addSeconds addMinutes addHours addDays addWeeks addMonths addYears subtractSeconds
    subtractMinutes subtractHours subtractDays subtractWeeks subtractMonths subtractYears
    replace replaceOne replaceRegexpAll replaceRegexpOne left right leftUTF8 rightUTF8 substr
    substringUTF8 substringIndex lengthUTF8 char_length lowerUTF8 upperUTF8 initcap reverse hex
    trim trimBoth trimLeft trimRight ltrim rtrim leftPad rightPad lpad rpad concat_ws match extract
    concatWithSeparator positionCaseInsensitive splitByChar splitByString arrayStringConcat has
    unhex indexOf formatReadableSize formatReadableQuantity
    power ln log2 sign trunc truncate ceiling mod xor isNaN isFinite isInfinite isDistinctFrom
    isNotDistinctFrom assumeNotNull toNullable toTypeName toFloat32 toInt8 toInt16 toUInt16
    toDecimal64 toFloat64OrNull toFloat64OrZero toInt64OrNull toInt64OrZero
    stddevPop stddevSamp stddev stddev_pop stddev_samp varPop varSamp var_pop var_samp corr covarPop
    covarSamp uniq uniqIf uniqExactIf sumDistinct avgWeighted anyIf anyLast any_value argMinIf
    argMaxIf groupArray groupUniqArray quantileExact quantilesExact medianExact
    lag lead lagInFrame leadInFrame first_value last_value nth_value ntile percent_rank
"""
_ALLOWED_NODES = frozenset(_NODES.split())
_ALLOWED_FUNCTIONS = frozenset(_FUNCTIONS.lower().split())
# Drivers and SQL editors read these to learn what the server offers.
_CATALOGUE = ("one", "settings", "tables", "functions", "table_functions")
# Superset connects anew for every chart, and each time its driver asks for the same things.
_GREETING = re.compile(r"SELECT (version\(\), timezone\(\)|[\w, ]+ FROM system\.settings\b[\w ]*)")
_RESULT_TABLES = (
    "SELECT name FROM system.tables "
    "WHERE database = currentDatabase() AND startsWith(name, 'result_') ORDER BY name"
)


class RefusedError(StoreError):
    """The statement may do more than read the result tables."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"Code: 164. This connection is read-only, and does not allow {what}. "
            "Use a SELECT on the result_ tables, which docs/dashboards.md lists."
        )


@dataclass
class _Node:
    kind: str
    text: str
    children: list["_Node"] = field(default_factory=list)

    def walk(self) -> Iterator["_Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children


def _tree(explained: str) -> _Node:
    """Reads EXPLAIN AST, which has a line for each node, indented by its depth."""
    ancestors: list[_Node] = []
    for line in explained.rstrip("\n").split("\n"):
        kind, _, text = line.lstrip(" ").partition(" ")
        node = _Node(kind, text)
        del ancestors[len(line) - len(line.lstrip(" ")) :]
        if ancestors:
            ancestors[-1].children.append(node)
        ancestors.append(node)
    return ancestors[0]


class ReadOnlySql:
    def __init__(self, engine: EmbeddedEngine) -> None:
        self._engine = engine
        self._database = engine.query("SELECT currentDatabase()").item()
        results = engine.query(_RESULT_TABLES)["name"]
        self._tables = {
            *results,
            *(f"{self._database}.{name}" for name in results),
            *(f"system.{name}" for name in _CATALOGUE),
        }
        # Dashboards repeat their statements, and judging one takes two queries.
        self._allowed = lru_cache(maxsize=256)(self._judge)
        self._constant = lru_cache(maxsize=16)(self._answer)

    def run(self, sql: str, *, output_format: str) -> bytes:
        """The statement's result. Raises `StoreError` if it is refused, or fails."""
        if output_format not in _FORMATS:
            raise RefusedError(f"the format {output_format}")
        answer = self._constant if _GREETING.fullmatch(sql) else self._answer
        return answer(self._allowed(sql), output_format)

    def _answer(self, statement: str, output_format: str) -> bytes:
        return self._engine.run(statement, None, output_format=output_format)

    def _judge(self, sql: str) -> str:
        # This drops comments and refuses a second statement, so nothing escapes the brackets below.
        normal = self._engine.query("SELECT formatQuerySingleLine({sql:String})", {"sql": sql})
        return self._about_tables(normal.item()) or self._select(normal.item())

    def _about_tables(self, sql: str) -> str | None:
        """Our own statement in place of one that lists or describes tables."""
        if sql == "SHOW DATABASES":
            return "SELECT currentDatabase() AS name"
        if sql.replace("`", "") in ("SHOW TABLES", f"SHOW TABLES FROM {self._database}"):
            return _RESULT_TABLES
        verb, _, table = sql.replace("`", "").partition(" TABLE ")
        if verb in ("DESCRIBE", "EXISTS") and table in self._tables:
            return f"{verb} TABLE {table}"
        return "SELECT 0 AS result" if verb == "EXISTS" else None

    def _select(self, sql: str) -> str:
        # In a subquery, INTO OUTFILE and every statement but SELECT are syntax errors.
        wrapped = f"SELECT * FROM ({sql})"
        # A line break in a quoted name would pass for a node. Tabs leave the tree's shape alone.
        explain = "EXPLAIN AST " + wrapped.replace("\\n", "\\t")
        try:
            explained = self._engine.run(explain, None, output_format="TabSeparated")
        except StoreError:
            raise RefusedError("any statement but a plain SELECT") from None
        for node in _tree(explained.decode(errors="replace")).walk():
            self._check(node)
        return f"{wrapped} SETTINGS {_LIMITS}"

    def _check(self, node: _Node) -> None:
        if node.kind not in _ALLOWED_NODES:
            names = {"Set": "SETTINGS", "WithElement": "WITH … AS (SELECT …)"}
            raise RefusedError(names.get(node.kind, node.kind))
        if node.kind == "TableIdentifier":
            # To the embedded engine, a name that is no table's is a file's.
            if re.sub(r" \(alias \w+\)$", "", node.text) not in self._tables:
                raise RefusedError(f"the table {node.text}")
        elif node.kind == "TableExpression":
            if any(each.kind not in ("TableIdentifier", "Subquery") for each in node.children):
                raise RefusedError("table functions")
        elif node.kind == "Function":
            name = node.text.partition(" ")[0]
            if name.lower() in ("quantile", "quantiles", "median"):
                raise RefusedError(f"the function {name}, which samples; {name}Exact does not")
            if name.lower() not in _ALLOWED_FUNCTIONS:
                raise RefusedError(f"the function {name}")
            if name.lower() in ("in", "notin"):
                sets = [each for given in node.children for each in given.children[1:]]
                if any(each.kind not in ("Literal", "Subquery") for each in sets):
                    raise RefusedError("IN with anything but constants or a subquery")
