"""Checks a syntax tree's types, and turns it into closures."""

import operator
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

from lark import Token

from resolvers.expressions import functions, terms
from resolvers.expressions.folds import AGGREGATES
from resolvers.expressions.functions import Signature
from resolvers.expressions.syntax import Fault, Node, parts
from resolvers.expressions.values import Columns, Evaluate, Type, Typed

_FUNCTIONS = {name.lower(): name for name in (*functions.FUNCTIONS, "strCat", "coalesce", "iff")}
_EQUALITY = {"=": operator.eq, "!=": operator.ne, "<>": operator.ne}
_ORDERING = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Compiler:
    """Compiles an expression on one event. It has a method for each rule of the grammar."""

    def compile(self, node: Node) -> Typed:
        rule: Callable[[list[Token], list[Node]], Typed] = getattr(self, node.data)
        return rule(*parts(node))

    def expect(self, node: Node, wanted: Type, subject: str) -> Typed:
        typed = self.compile(node)
        if not typed.type.fits(wanted):
            name = "number" if wanted is Type.DOUBLE else wanted
            raise Fault(node, f"{subject} must be a {name}, not a {typed.type}{_type_hint([node])}")
        return typed

    def literal(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        return terms.literal(tokens[0])

    def reference(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        (token,) = tokens
        root = token.lower().replace("[", ".").partition(".")[0]
        if root == "$event":
            return terms.event_reference(token)
        if root == "$value":
            raise Fault(token, "$value stands alone, in a variable's aggregation: avg($value)")
        raise Fault(token, f"a property is written $event.{token[1:]}")

    def either(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        return self._short_circuit(nodes, "OR", decisive=True)

    def both(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        return self._short_circuit(nodes, "AND", decisive=False)

    def _short_circuit(self, nodes: list[Node], word: str, decisive: bool) -> Typed:
        tests = [self.expect(node, Type.BOOL, f"each side of {word}").evaluate for node in nodes]

        def evaluate(time: int, columns: Columns) -> bool:
            for test in tests:
                if bool(test(time, columns)) is decisive:
                    return decisive
            return not decisive

        return Typed(Type.BOOL, evaluate)

    def negation(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        test = self.expect(nodes[0], Type.BOOL, "what follows NOT").evaluate
        return Typed(Type.BOOL, lambda time, columns: not test(time, columns))

    def comparison(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        (sign,) = tokens
        type, (left, right) = self._alike(nodes, sign, "compare")
        if equal := _EQUALITY.get(sign):
            return Typed(
                Type.BOOL, lambda time, columns: equal(left(time, columns), right(time, columns))
            )
        if type in (Type.BOOL, Type.STRING):
            raise Fault(sign, f"a {type} has no order; compare it with = or !=")
        ordered = _ORDERING[sign]

        def evaluate(time: int, columns: Columns) -> bool:
            a, b = left(time, columns), right(time, columns)
            return a is not None and b is not None and ordered(a, b)

        return Typed(Type.BOOL, evaluate)

    def membership(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        _, (subject, *members) = self._alike(nodes, tokens[-1], "compare")
        negated = tokens[0].type == "NOT"

        def evaluate(time: int, columns: Columns) -> bool:
            found = subject(time, columns) in (member(time, columns) for member in members)
            return found is not negated

        return Typed(Type.BOOL, evaluate)

    def has(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        whole, part = (self.expect(n, Type.STRING, "each side of HAS").evaluate for n in nodes)

        def evaluate(time: int, columns: Columns) -> bool:
            text, sought = whole(time, columns), part(time, columns)
            return bool(text and sought) and sought.casefold() in text.casefold()

        return Typed(Type.BOOL, evaluate)

    def sum(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        type, first = self.compile(nodes[0])
        steps = []
        for sign, node in zip(tokens, nodes[1:], strict=True):
            operand = self.compile(node)
            signature = _choose(functions.ARITHMETIC[sign], [type, operand.type], sign, nodes)
            steps.append((signature.apply, operand.evaluate))
            type = signature.result

        def evaluate(time: int, columns: Columns) -> object:
            result = first(time, columns)
            for apply, operand in steps:
                result = apply(result, operand(time, columns))
            return result

        return Typed(type, evaluate)

    product = sum

    def minus(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        (inner,) = nodes
        if inner.data == "literal" and (digits := parts(inner).tokens[0]).type == "NUMBER":
            return terms.number(f"-{digits}", digits)  # the least Long has no positive twin
        return self._apply(functions.NEGATION, tokens[0], nodes)

    def call(self, tokens: list[Token], nodes: list[Node]) -> Typed:
        (token,) = tokens
        match _FUNCTIONS.get(token.lower()):
            case None:
                raise _unknown_function(token)
            case "iff":
                return self._iff(token, nodes)
            case "coalesce":
                return self._coalesce(token, nodes)
            case "strCat":
                return self._apply([functions.concatenation(max(len(nodes), 1))], token, nodes)
            case name:
                return self._apply(functions.FUNCTIONS[name], token, nodes)

    def _apply(self, signatures: Sequence[Signature], name: Token, nodes: list[Node]) -> Typed:
        arguments = [self.compile(node) for node in nodes]
        signature = _choose(signatures, [argument.type for argument in arguments], name, nodes)
        apply = signature.apply
        operands = list(map(Typed.promoted, arguments, signature.parameters))
        return Typed(
            signature.result,
            lambda time, columns: apply(*[operand(time, columns) for operand in operands]),
        )

    def _iff(self, name: Token, nodes: list[Node]) -> Typed:
        if len(nodes) != 3:
            raise Fault(name, "iff takes a condition and two values")
        test = self.expect(nodes[0], Type.BOOL, "the condition of iff").evaluate
        type, (yes, no) = self._alike(nodes[1:], name, "choose between")
        return Typed(
            type, lambda time, columns: (yes if test(time, columns) else no)(time, columns)
        )

    def _coalesce(self, name: Token, nodes: list[Node]) -> Typed:
        if not nodes:
            raise Fault(name, "coalesce takes one or more values")
        type, candidates = self._alike(nodes, name, "choose between")

        def evaluate(time: int, columns: Columns) -> Any:
            for candidate in candidates:
                if (value := candidate(time, columns)) is not None:
                    return value
            return None

        return Typed(type, evaluate)

    def _alike(self, nodes: list[Node], at: Token, verb: str) -> tuple[Type, list[Evaluate]]:
        """Compiles operands that must have one type, and promotes them to it."""
        operands = [self.compile(node) for node in nodes]
        common = Type.NULL
        for type, _ in operands:
            if common.fits(type):
                common = type
            elif not type.fits(common):
                raise Fault(at, f"cannot {verb} a {common} and a {type}{_type_hint(nodes)}")
        return common, [operand.promoted(common) for operand in operands]


def _choose(
    signatures: Sequence[Signature], types: list[Type], name: Token, nodes: list[Node]
) -> Signature:
    for signature in signatures:
        if signature.accepts(types):
            return signature
    accepted = " or ".join(_listed(signature.parameters) for signature in signatures)
    raise Fault(name, f"{name} takes {accepted}, not {_listed(types)}{_type_hint(nodes)}")


def _listed(types: Sequence[Type]) -> str:
    return f"({', '.join(map(str, types))})"


def _type_hint(nodes: list[Node]) -> str:
    """The usual cause of a clash is a property whose type was left out."""
    for node in nodes:
        if node.data == "reference" and terms.lacks_type(token := parts(node).tokens[0]):
            return f"; {token} is a Double unless .String, .Bool, .DateTime or .Long follows it"
    return ""


def _unknown_function(name: Token) -> Fault:
    if name.lower() in AGGREGATES:
        return Fault(
            name, f"{name} is an aggregate: it belongs in an aggregation, outside any other"
        )
    close = get_close_matches(name.lower(), [*_FUNCTIONS, *AGGREGATES], n=1)
    hint = f"; the nearest is {_FUNCTIONS.get(close[0], close[0])}" if close else ""
    return Fault(name, f"there is no function {name}{hint}")
