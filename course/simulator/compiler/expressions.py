"""Lowering expressions. Device functions are inlined where they are called."""

from __future__ import annotations

import ast
from typing import Any

from course.simulator.capture import Function, Opaque, Symbol
from course.simulator.compiler.builder import Builder, Nested, Scope
from course.simulator.compiler.ir import Block
from course.simulator.errors import Refusal, unsupported

OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv",
    ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul",
    ast.LShift: "lshift", ast.RShift: "rshift",
    ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "not_",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.Is: "is_", ast.IsNot: "is_not", ast.In: "in", ast.NotIn: "not_in",
}  # fmt: skip

# Calls at which lanes wait for each other.
GATES = {
    "method.sync": "grid",
    "cuda.syncwarp": "warp",
    **{f"cuda.syncthreads{form}": "block" for form in ("", "_count", "_and", "_or")},
    **{f"cuda.shfl{form}_sync": "shuffle" for form in ("", "_up", "_down", "_xor")},
    **{f"cuda.{v}_sync": "vote" for v in ("all", "any", "eq", "ballot", "match_any", "match_all")},
}

MAX_CALL_DEPTH = 50


def operator_name(node: ast.AST) -> str:
    return f"operator.{OPERATORS[type(node)]}"


class Expressions(Builder):
    def statements(self, body: list[ast.stmt]) -> None:
        raise NotImplementedError

    def value(self, node: ast.expr) -> str:
        """Emit the code for `node`, and name the variable that holds its value."""
        outer, self.line = self.line, self.scope.function.line(node)
        name = self._value(node)
        self.line = outer
        return name

    def _value(self, node: ast.expr) -> str:
        is_known, known = self.known(node)
        if is_known:
            return self.constant(known, ast.unparse(node))
        match node:
            case ast.Constant(value):
                return self.constant(value)
            case ast.Name(name):
                owner = self.scope.owner(name)
                return owner.prefix + name if owner else self.constant(Opaque("not defined"), name)
            case ast.Attribute(base, name):
                return self.emit("attribute", self.value(base), detail=(name, ast.unparse(base)))
            case ast.Subscript(base) if isinstance(self.known(base)[1], Function):
                raise Refusal(
                    "A kernel can't launch another kernel.",
                    f"To call it in this thread, write {ast.unparse(base)}(...) with no [ ].",
                )
            case ast.Subscript(base, index):
                operands = self.value(base), self.value(index)
                return self.emit("getitem", *operands, detail=ast.unparse(base))
            case ast.Tuple(items):
                return self.emit("tuple", *map(self.value, items))
            case ast.Slice(lower, upper, step):
                parts = [self.value(p) if p else self.constant(None) for p in (lower, upper, step)]
                return self.emit("builtins.slice", *parts)
            case ast.BinOp(left, operator, right):
                operands = self.value(left), self.value(right)
                self.check_divisor(operator, operands[1])
                return self.emit(operator_name(operator), *operands, detail=_is_literal(node))
            case ast.UnaryOp(operator, operand):
                name = operator_name(operator)
                return self.emit(name, self.value(operand), detail=_is_literal(node))
            case ast.Compare(left, [operator], [right]):
                return self.emit(operator_name(operator), self.value(left), self.value(right))
            case ast.Compare():
                return self._choice(
                    node, *(ast.copy_location(ast.Constant(b), node) for b in (True, False))
                )
            case ast.IfExp(test, chosen, otherwise):
                return self._choice(test, chosen, otherwise)
            case ast.BoolOp(operator, operands_):
                return self._short_circuit(isinstance(operator, ast.And), operands_)
            case ast.NamedExpr():
                raise unsupported(
                    "`:=`, which numba-cuda compiles only sometimes", "Assign on a line of its own."
                )
            case ast.Call(ast.Name("__item__"), [items_, turn]):
                return self.emit("item", self.value(items_), self.value(turn), detail="the items")
            case ast.Call():
                return self._call(node)
            case ast.List() | ast.ListComp() | ast.Dict() | ast.DictComp() | ast.Set():
                raise Refusal(
                    "A kernel can't make lists, sets or dictionaries: they need memory to be "
                    "allocated as it runs.",
                    "Use a tuple, or cuda.local.array(size, dtype) with a constant size.",
                )
            case ast.JoinedStr():
                raise Refusal("A kernel can't format strings.", 'Write print("x is", x).')
        raise unsupported(f"this kind of expression ({type(node).__name__}) in a kernel")

    def check_divisor(self, operator: ast.operator, divisor: str) -> None:
        if self.scope.function.debug and isinstance(operator, ast.Div | ast.FloorDiv | ast.Mod):
            self.emit("divisor", divisor)

    def test(self, node: ast.expr, then: Block, otherwise: Block, next_: Block) -> None:
        """Branch on `node`, evaluating no more of it than Python would, and go on in `next_`."""
        match node:
            case ast.BoolOp(operator, [*firsts, last]):
                for operand in firsts:
                    more = Block()
                    if isinstance(operator, ast.And):
                        self.test(operand, more, otherwise, more)
                    else:
                        self.test(operand, then, more, more)
                self.test(last, then, otherwise, next_)
            case ast.UnaryOp(ast.Not(), operand):
                self.test(operand, otherwise, then, next_)
            case ast.Compare(first, operators, others):
                left = self.value(first)
                for comparison, other in zip(operators, others, strict=True):
                    right = self.value(other)
                    holds = self.emit(operator_name(comparison), left, right)
                    more = then if other is others[-1] else Block()
                    self.branch(holds, more, otherwise, next_ if more is then else more)
                    left = right
            case _:
                self.branch(self.value(node), then, otherwise, next_)

    def branch(self, condition: str, then: Block, otherwise: Block, next_: Block) -> None:
        truth = self.emit("builtins.bool", condition)
        self.end("branch", then, otherwise, operand=truth, then=next_)

    def _choice(self, test: ast.expr, chosen: ast.expr, otherwise: ast.expr) -> str:
        result, first, second, after = self.temporary(), Block(), Block(), Block()
        self.test(test, first, second, first)
        self.emit("copy", self.value(chosen), target=result)
        self.end("jump", after, then=second)
        self.emit("copy", self.value(otherwise), target=result)
        self.fall_into(after)
        return result

    def _short_circuit(self, is_and: bool, operands: list[ast.expr]) -> str:
        result, after = self.temporary(), Block()
        for operand in operands[:-1]:
            self.emit("copy", self.value(operand), target=result)
            more = Block()
            self.branch(result, *((more, after) if is_and else (after, more)), more)
        self.emit("copy", self.value(operands[-1]), target=result)
        self.fall_into(after)
        return result

    def _call(self, node: ast.Call) -> str:
        is_known, callee = self.known(node.func)
        if is_known and isinstance(callee, Function | Nested):
            return self._inline(callee, node)
        if is_known and isinstance(callee, Symbol):
            operation, operands = callee.name, []
        elif not is_known and isinstance(node.func, ast.Attribute):
            operation, operands = f"method.{node.func.attr}", [self.value(node.func.value)]
        else:
            operation, operands = "call", [self.value(node.func)]
        operands += [self.value(each) for each in (*node.args, *(k.value for k in node.keywords))]
        if gate := GATES.get(operation):
            masked = operands and gate not in ("block", "grid")
            mask = self.emit("lane mask", operands[0]) if masked else None
            self.end(gate, after := Block(), operand=mask, then=after)
        return self.emit(
            operation,
            *operands,
            detail=ast.unparse(node.args[0] if node.args else node.func),
            keywords=tuple(keyword.arg or "**" for keyword in node.keywords),
        )

    def _inline(self, callee: Function | Nested, call: ast.Call) -> str:
        caller, call_line = self.scope, self.line
        scope = self._scope_for(callee)
        for name, argument in self._bind(scope, callee, call).items():
            scope.aliases.pop(name, None)
            if isinstance(argument, ast.expr) and self.alias(scope, name, argument):
                continue
            value = self.value(argument) if isinstance(argument, ast.expr) else argument
            passing = "copy" if isinstance(argument, ast.expr) else "default"
            self.emit(passing, value, target=scope.prefix + name)
        signatures = callee.signatures if isinstance(callee, Function) else ()
        if signatures:
            names = [scope.prefix + name for name in scope.function.parameters]
            chosen = self.emit("choose signature", *names, detail=signatures)
            for place, name in enumerate(names):
                self.emit("declared", name, chosen, target=name, detail=place)
        self.scope = scope
        self.statements(scope.tree.body)
        if not isinstance(scope.tree.body[-1], ast.Return):
            self.emit("copy", self.constant(None), target=scope.result)
        if sum(isinstance(n, ast.Return) for n in ast.walk(scope.tree)) > isinstance(
            scope.tree.body[-1], ast.Return
        ):
            self.fall_into(scope.after)
        self.scope, self.line = caller, call_line
        return self.emit("declared", scope.result, chosen) if signatures else scope.result

    def alias(self, scope: Scope, name: str, node: ast.expr) -> bool:
        """Let `name` stand for the function or namespace that `node` names, if it names one."""
        is_known, value = self.known(node)
        is_index = isinstance(value, Symbol) and value.name.endswith(
            (".x", ".y", ".z", ".laneid", ".warpsize")
        )
        if not is_known or is_index or not isinstance(value, Function | Nested | Symbol):
            return False
        if scope.assignments[name] > 1:
            raise unsupported("a variable that holds different functions at different times")
        scope.aliases[name] = value
        return True

    def _scope_for(self, callee: Function | Nested) -> Scope:
        active: Scope | None = self.scope
        for _ in range(MAX_CALL_DEPTH):
            if active is None:
                break
            if active.tree is callee.tree:
                raise unsupported("recursion", "Write it as a loop.")
            active = active.caller
        else:
            raise unsupported(f"calls nested over {MAX_CALL_DEPTH} deep")
        outer = callee.scope if isinstance(callee, Nested) else None
        function = callee.scope.function if isinstance(callee, Nested) else callee
        result = self.temporary()
        return Scope(function, callee.tree, f"{result}.", self.scope, outer, result)

    def _bind(self, scope: Scope, callee: Function | Nested, call: ast.Call) -> dict[str, Any]:
        """Match arguments to parameters: each is a syntax tree, or a variable for a default."""
        parameters = scope.tree.args
        if parameters.vararg or parameters.kwarg or parameters.kwonlyargs:
            raise unsupported("device functions with *args, **kwargs or keyword-only parameters")
        names = [p.arg for p in parameters.posonlyargs + parameters.args]
        bound: dict[Any, Any] = dict(zip(names, call.args, strict=False))
        bound |= {keyword.arg: keyword.value for keyword in call.keywords}
        given = len(bound)
        if isinstance(callee, Function):
            bound |= {n: self.constant(v, n) for n, v in callee.defaults.items() if n not in bound}
        if given != len(call.args) + len(call.keywords) or set(bound) != set(names):
            raise Refusal(
                f"This call doesn't match `{scope.tree.name}({', '.join(names)})`.",
                "Give each parameter one value.",
            )
        return bound


def _is_literal(node: ast.expr) -> bool:
    """Python works out `32 + 1` before Numba sees it, so that too is a literal."""
    return not any(isinstance(each, ast.Name) for each in ast.walk(node))
