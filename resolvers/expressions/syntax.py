"""Text to a syntax tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from resolvers.base import limits
from resolvers.errors import BadInput, LimitExceeded

Node = Tree[Token]

# A run of one operator is one node with many children, so that a long sum is not a deep one.
_GRAMMAR = r"""
?either: both (_OR both)*
?both: negated (_AND negated)*
?negated: test | NOT negated -> negation
?test: sum
    | sum COMPARE sum -> comparison
    | sum NOT? IN "(" sum ("," sum)* ")" -> membership
    | sum HAS sum -> has
?sum: product ((PLUS | MINUS) product)*
?product: signed (TIMES signed)*
?signed: atom | MINUS signed -> minus
?atom: "(" either ")"
    | (NUMBER | STRING | DATETIME | TIMESPAN | TRUE | FALSE | NULL) -> literal
    | REFERENCE -> reference
    | NAME "(" (either ("," either)*)? ")" -> call

_OR: "or"i
_AND: "and"i
NOT: "not"i
IN: "in"i
HAS: "has"i
TRUE: "true"i
FALSE: "false"i
NULL: "null"i
COMPARE: /<>|[<>!]=|[<>=]/
PLUS: "+"
MINUS: "-"
TIMES: /[*\/]/
NUMBER: /([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?/
STRING: /'([^'\\]|\\[\s\S])*'/
DATETIME.2: /[dD][tT]/ STRING
TIMESPAN.2: /[tT][sS]/ STRING
REFERENCE: /\$\w+/ (/\.(\$?\w+|\*)/ | /\.?\[\s*/ STRING /\s*\]/)*
NAME: /[^\W\d]\w*/
%ignore /\s+/
"""
_PARSER = Lark(_GRAMMAR, start="either", parser="lalr", lexer="basic", propagate_positions=True)

_HINTS = {
    "'": "this text has no closing quote",
    '"': "text goes in single quotes",
    "&": "write AND",
    "|": "write OR",
    "!": "write NOT, or != to compare",
    "[": "a key goes in single quotes, as in $event['a-b'].Double; arrays cannot be indexed",
}


class Fault(Exception):
    """Something wrong with an expression, at an offset into its text."""

    def __init__(self, at: Node | Token | int, reason: str) -> None:
        if isinstance(at, Tree):
            at = at.meta.start_pos
        self.offset = at if isinstance(at, int) else at.start_pos or 0
        self.reason = reason


@contextmanager
def reporting(text: str, role: str) -> Iterator[None]:
    """Turns a Fault into the client's error. Positions count characters from 1."""
    try:
        yield
    except Fault as fault:
        rest = text[fault.offset :].strip()
        place = f"near `{rest[:30]}`" if rest else "its end"
        raise BadInput(
            f"In the {role}, at position {fault.offset + 1} ({place}): {fault.reason}."
        ) from None


def parse(text: str) -> Node:
    if len(text) > limits.EXPRESSION_LENGTH:
        raise LimitExceeded(
            f"An expression's length is at most {limits.EXPRESSION_LENGTH:,} characters; "
            f"this one has {len(text):,}."
        )
    try:
        _check_tokens(text)
        tree = _PARSER.parse(text)
    except UnexpectedCharacters as error:
        reason = _HINTS.get(error.char, f"`{error.char}` has no meaning here")
        raise Fault(error.pos_in_stream or 0, reason) from None
    except UnexpectedToken as error:
        raise _unexpected(error, text) from None

    level, depth = [tree], 0
    while level := [child for node in level for child in parts(node).nodes]:
        depth += 1
        _check_nesting(depth)
    return tree


def _check_tokens(text: str) -> None:
    parentheses = 0
    for token in _PARSER.lex(text):
        parentheses += (token == "(") - (token == ")")
        _check_nesting(parentheses)
        if token.type == "NAME" and not text[token.end_pos :].lstrip().startswith("("):
            raise Fault(
                token, f"{token} is no keyword; a property is $event.{token}, and text '{token}'"
            )


def _check_nesting(depth: int) -> None:
    if depth > limits.EXPRESSION_NESTING:
        raise LimitExceeded(f"An expression's nesting is at most {limits.EXPRESSION_NESTING} deep.")


def _unexpected(error: UnexpectedToken, text: str) -> Fault:
    if error.token.type == "$END":
        wanted = "a value" if "NUMBER" in error.expected else "a closing parenthesis"
        return Fault(len(text), f"{wanted} is missing")
    if "NUMBER" in error.expected:
        return Fault(error.token, f"expected a value, not `{error.token[:30]}`")
    return Fault(error.token, f"did not expect `{error.token[:30]}`")


class Parts(NamedTuple):
    tokens: list[Token]
    nodes: list[Node]


def parts(node: Node) -> Parts:
    """A node's operators or name, and its operands."""
    return Parts(
        [child for child in node.children if isinstance(child, Token)],
        [child for child in node.children if isinstance(child, Tree)],
    )
