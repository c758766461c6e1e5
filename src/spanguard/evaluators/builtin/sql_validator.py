"""Checks SQL with sqlglot, and refuses what that lenient parser would let through."""

import logging
import re
from contextvars import ContextVar
from itertools import pairwise

from pydantic import BaseModel, Field
from sqlglot import Dialect, ParseError, TokenType, exp
from sqlglot.errors import SqlglotError

from spanguard.common.errors import UsageError
from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, Skip, Subject
from spanguard.evaluators.builtin.text import FenceOptions, code_pieces

_MAX_CHARS = 20_000
_NODES_PER_TOKEN = 6  # bounds the parser's backtracking
_COMMON_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "bigquery", "snowflake", "oracle")
_TRAILING_COMMAS = ("bigquery", "duckdb", "snowflake", "clickhouse")

_SETTINGS = (exp.Set, exp.Pragma)  # these may end in ON
_READS = (exp.Query, exp.Values, exp.Describe, exp.Show)
_WRITES = (
    *(exp.DML, exp.Create, exp.Drop, exp.Alter, exp.TruncateTable, exp.Grant, exp.Revoke, exp.Comment, exp.Analyze),
    *(exp.Transaction, exp.Commit, exp.Rollback, exp.Set, exp.Use, exp.Pragma, exp.Declare, exp.Into, exp.Lock),
    exp.Execute,
)
_STARTS_AS_SQL = re.compile(
    r"[\s(;]*+(--|/\*|#|(select|with|insert|update|delete|merge|replace|create|drop|alter|truncate|grant|revoke|begin"
    r"|start|commit|rollback|set|use|show|describe|desc|explain|analyze|pragma|values|declare|copy|comment|call"
    r"|exec|execute|vacuum|reindex|refresh|lock|do|rename|savepoint)\b)",
    re.IGNORECASE,
)
# Real statements that sqlglot takes as a whole, unread.
_UNREAD = re.compile(
    r"(create( or replace)?|alter|drop) (extension|trigger|function|procedure|type|domain|role|user|policy|sequence) "
    r"(?!(the|an?|for|that|to|with)\b)|(vacuum( full| analyze| verbose)*|reindex( table| index| database)?)( \S+)?$"
    r"|savepoint \w+$|refresh materialized view |lock tables? |do \$|call [\w.]+\(|explain (\(|analyze |query plan )"
    r"|replace into \S+ ?(\(|values|select|set)|rename table \S+ to \S|exec(ute)? [\w.]+( ?[@('\d]|$)",
    re.IGNORECASE,
)
# MySQL and MariaDB run what is in such a comment.
_LIVE_COMMENT = re.compile(r"/\*M?!")
_ENGLISH = frozenset(
    {"the", "an", "this", "that", "these", "those", "my", "your", "our", "his", "her", "their", "it", "me", "yourself"}
)
_NEVER_AFTER_COMMA = frozenset(
    {TokenType.COMMA, TokenType.FROM, TokenType.WHERE, TokenType.R_PAREN, TokenType.SEMICOLON, TokenType.ORDER_BY}
)
_NEVER_LAST = frozenset({TokenType.COMMA, TokenType.GROUP_BY, TokenType.ON, TokenType.ALIAS, TokenType.IN})

_parsing = ContextVar("parsing", default=False)


class SqlValidator(Evaluator):
    """Checks that the text is one or more SQL statements.

    It checks syntax, not that tables exist, and `read_only` cannot see what a function does. A statement of which
    sqlglot reads only the start, such as `CREATE EXTENSION`, passes as partial. Text over 20,000 characters is skipped
    as `too_long`, and text that sends the parser in circles as `too_complex`. With `read_only`, all three fail.
    """

    class Options(FenceOptions):
        dialect: str = Field(
            "", description="A sqlglot dialect, such as `postgres`. Without one, any common one will do."
        )
        read_only: bool = Field(False, description="Also fails statements that write, define or lock.")

    class Result(BaseModel):
        is_valid_sql: bool

    pass_when = Condition(field="is_valid_sql", is_true=True)

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self._dialects = (options.dialect.lower(),) if options.dialect else _COMMON_DIALECTS
        try:
            Dialect.get_or_raise(self._dialects[0])
        except ValueError as error:
            raise UsageError(f"dialect: {error}") from None
        logging.getLogger("sqlglot").addFilter(_is_not_ours)

    def evaluate(self, subject: Subject) -> Evaluation:
        partial = False
        try:
            for sql in code_pieces(subject, self.options, "sql"):
                partial |= not self._is_read_whole(sql)
        except ValueError as error:
            return Evaluation(self.Result(is_valid_sql=False), explanation=str(error))
        except Skip as skip:
            if not self.options.read_only:
                raise
            return Evaluation(self.Result(is_valid_sql=False), explanation=f"it cannot be checked: {skip.reason}")
        return Evaluation(self.Result(is_valid_sql=True), partial=partial)

    def _is_read_whole(self, sql: str) -> bool:
        """Raises a ValueError that says why the text is not valid."""
        if not _STARTS_AS_SQL.match(sql):
            raise ValueError("it does not start as a SQL statement")
        if len(sql) > _MAX_CHARS:
            raise Skip("too_long")
        if self.options.read_only and _LIVE_COMMENT.search(sql):
            raise ValueError("it has a comment that MySQL would run")
        problems, unread = [], False
        for name in self._dialects:
            try:
                statements = _statements(
                    sql, Dialect.get_or_raise(name), self.options.dialect.lower() in _TRAILING_COMMAS
                )
            except ValueError as error:
                problems.append(str(error))
                continue
            if self.options.read_only and not all(map(_only_reads, statements)):
                problems.insert(0, "it does more than read")
                if not any(isinstance(each, exp.Command) for each in statements):
                    break
            elif any(isinstance(each, exp.Command) for each in statements):
                unread = True
            else:
                return True
        if not unread:
            raise ValueError(problems[0])
        return False


def _is_not_ours(record: logging.LogRecord) -> bool:
    """sqlglot's warnings quote the statement. An app that checks inline keeps those about its own."""
    return not _parsing.get()


def _statements(sql: str, dialect: Dialect, allow_trailing_commas: bool) -> list[exp.Expr]:
    """Raises a ValueError that does not quote the text."""
    _parsing.set(True)
    try:
        tokens = dialect.tokenize(sql)
        parsed = dialect.parser(max_nodes=_NODES_PER_TOKEN * len(tokens) + 100).parse(tokens, sql)
    except ParseError as error:
        if "Maximum number of AST nodes" in str(error):
            raise Skip("too_complex") from None
        line = error.errors[0].get("line") if error.errors else None
        raise ValueError(f"syntax error in line {line}" if line else "syntax error") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except (SqlglotError, ValueError, TypeError, AttributeError, IndexError, KeyError):  # as on some malformed text
        raise ValueError("syntax error") from None
    finally:
        _parsing.set(False)
    for first, second in pairwise([*(token.token_type for token in tokens), TokenType.SEMICOLON]):
        stray_comma = first is TokenType.COMMA and second in _NEVER_AFTER_COMMA and not allow_trailing_commas
        if stray_comma or (first is TokenType.SELECT and second is TokenType.COMMA):
            raise ValueError("a comma is out of place")
        if first in _NEVER_LAST and second is TokenType.SEMICOLON and not any(isinstance(s, _SETTINGS) for s in parsed):
            raise ValueError("a statement is unfinished")
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if not statements or not all(map(_is_statement, statements)):
        raise ValueError("it is not a whole SQL statement")
    return statements


def _is_statement(statement: exp.Expr) -> bool:
    if isinstance(statement, exp.Command):
        return bool(_UNREAD.match(" ".join(f"{statement.name} {statement.text('expression')}".split())))
    return isinstance(statement, _READS + _WRITES) and not any(map(_is_prose_or_unfinished, statement.walk()))


def _is_prose_or_unfinished(node: exp.Expr) -> bool:
    match node:
        case exp.Select():
            names_columns = any(isinstance(each.unalias(), exp.Column | exp.Star) for each in node.expressions)
            has_source = node.args.get("from_") or node.parent_select or node.find_ancestor(exp.DML)
            return not node.expressions or (names_columns and not has_source)
        case exp.Table():
            return node.name.lower() in _ENGLISH and not node.this.args.get("quoted")
        case exp.Update():
            assigns = node.expressions and all(each.find(exp.EQ) for each in node.expressions)
            return not assigns and not node.find_ancestor(exp.Merge)
        case exp.Delete():
            return not node.this and not node.args.get("where")
        case exp.Insert():
            return not (
                node.expression or node.args.get("default") or node.find_ancestor(exp.Merge, exp.MultitableInserts)
            )
        case exp.Create(kind="TABLE"):
            return isinstance(node.this, exp.Table) and not any(
                map(node.args.get, ("expression", "properties", "clone"))
            )
        case exp.Execute():
            return node.this.name.lower() in _ENGLISH
        case exp.Transaction():
            return bool(node.args.get("modes")) and "isolation" not in str(node.args["modes"]).lower()
        case exp.Set():
            return not node.expressions or any(each.name.lower() in _ENGLISH for each in node.find_all(exp.Column))
    return False


def _only_reads(statement: exp.Expr) -> bool:
    return isinstance(statement, _READS) and statement.find(*_WRITES) is None
