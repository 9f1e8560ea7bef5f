"""Lowering statements to basic blocks."""

from __future__ import annotations

import ast
from collections import defaultdict

from course.simulator.capture import Function
from course.simulator.compiler.builder import Nested
from course.simulator.compiler.expressions import Expressions, operator_name
from course.simulator.compiler.ir import Block, Exit, Loop
from course.simulator.errors import Refusal, unsupported


class Lowering(Expressions):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.debug = function.debug
        self.loops: list[Loop] = []
        self._labels: dict[tuple[str, object], Block] = defaultdict(Block)
        self._loop_at: dict[Block, Loop] = {}
        try:
            self.statements(function.tree.body)
        except Refusal as refusal:
            raise refusal.at(self.line) from None
        except RecursionError:
            raise unsupported("code nested this deeply").at(self.line) from None
        self.block.exit = Exit("end", self.line)

    def statements(self, body: list[ast.stmt]) -> None:
        for node in body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue
            self.line = self.scope.function.line(node)
            if not isinstance(node, ast.While):
                self.emit("step")
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        scope = self.scope
        match node:
            case ast.Expr(ast.Call(ast.Name("__goto__"), [ast.Constant(label)])):
                self._goto(self._labels[scope.prefix, label])
            case ast.With(
                [
                    ast.withitem(
                        ast.Call(ast.Name("__block__"), [ast.Constant(label), ast.Constant(loops)])
                    )
                ]
            ):
                self._label(self._labels[scope.prefix, label], bool(loops))
                self.statements(node.body)
            case ast.Expr(value):
                self.value(value)
            case ast.Assign([ast.Name(name)], value) if self.alias(scope, name, value):
                pass
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, self.value(value))
            case ast.AugAssign():
                self._update(node)
            case ast.If(test, body, otherwise):
                first, second, after = Block(), Block(), Block()
                self.test(test, first, second if otherwise else after, first)
                self.statements(body)
                if otherwise:
                    self.end("jump", after, then=second)
                    self.statements(otherwise)
                self.fall_into(after)
            case ast.While():
                self._while(node)
            case ast.For():
                self._for(node)
            case ast.Continue() | ast.Break() if scope.loops:
                self.end("jump", scope.loops[-1][isinstance(node, ast.Break)])
            case ast.Return(value):
                self._return(self.value(value) if value else self.constant(None), node)
            case ast.Assert(test):
                fails, holds = Block(), Block()
                self.test(test, holds, fails, fails)
                self._raise("This assertion failed", holds)
            case ast.Raise():
                self._raise("The kernel raised an exception", None)
            case ast.FunctionDef(name) if not node.decorator_list:
                scope.aliases[name] = Nested(node, scope)
            case ast.Match():
                self._match(node)
            case ast.Pass() | ast.Global() | ast.AnnAssign() | ast.Delete():
                pass
            case ast.Import() | ast.ImportFrom():
                raise Refusal("A kernel can't import.", "Move the import above the kernel.")
            case _:
                raise unsupported(f"`{type(node).__name__.lower()}` statements in a kernel")

    def _assign(self, target: ast.expr, value: str) -> None:
        match target:
            case ast.Name(name):
                for last in self.block.instructions[-1:]:
                    last.name = last.name or name
                self.emit("copy", value, target=self.scope.prefix + name, detail=name)
            case ast.Tuple(items) | ast.List(items):
                self.emit("unpack", value, detail=len(items))
                places = map(self.constant, range(len(items)))
                parts = [self.emit("getitem", value, place, detail="it") for place in places]
                for item, part in zip(items, parts, strict=True):
                    self._assign(item, part)
            case ast.Subscript(base) | ast.Attribute(base):
                self.emit("setitem", *self._place(target), value, detail=ast.unparse(base))
            case _:
                raise unsupported("starred assignment")

    def _place(self, target: ast.Subscript | ast.Attribute) -> tuple[str, str]:
        base = self.value(target.value)
        if isinstance(target, ast.Attribute):
            return base, self.constant(target.attr)
        return base, self.value(target.slice)

    def _update(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self._assign(node.target, self._updated(self.value(node.target), node))
            return
        place, name = self._place(node.target), ast.unparse(node.target.value)
        old = self.emit("getitem", *place, detail=name)
        self.emit("setitem", *place, self._updated(old, node), detail=name)

    def _updated(self, old: str, node: ast.AugAssign) -> str:
        operand = self.value(node.value)
        self.check_divisor(node.op, operand)
        return self.emit(operator_name(node.op), old, operand)

    def _loop_body(self, node: ast.While | ast.For, after: Block) -> None:
        line, again = self.line, Block()
        self.scope.loops.append((again, after))
        self.statements(node.body)
        self.scope.loops.pop()
        self.line = line
        if any(isinstance(each, ast.Continue) for each in ast.walk(node)):
            self.fall_into(again)

    def _loop_end(self, node: ast.While | ast.For, after: Block) -> None:
        if node.orelse:
            self.statements(node.orelse)
            self.fall_into(after)

    def _while(self, node: ast.While) -> None:
        body, after = Block(), Block()
        done = Block() if node.orelse else after
        loop = self._enter_loop()
        self.emit("step")
        self.test(node.test, body, done, body)
        self._loop_body(node, after)
        loop.last = self.block.position
        self.end("jump", loop.head, repeats=loop, then=done)
        self._loop_end(node, after)

    def _for(self, node: ast.For) -> None:
        """Count through the items, testing at the bottom so that a simple loop is one block."""
        body, after = Block(), Block()
        done = Block() if node.orelse else after
        items = self.emit("copy", self.value(node.iter))
        count, turn = self.emit("length", items), self.emit("copy", self.constant(0))
        self.end("branch", body, done, operand=self.emit("more", turn, count), then=body)
        self._assign(node.target, self.emit("item", items, turn, detail=ast.unparse(node.iter)))
        self._loop_body(node, after)
        self.emit("step")
        self.emit("next", turn, target=turn)
        self.end("branch", body, done, operand=self.emit("more", turn, count), then=done)
        self._loop_end(node, after)

    def _label(self, block: Block, is_loop: bool) -> None:
        """Labels and gotos come only from source that was recovered from bytecode."""
        self.fall_into(block)
        if is_loop:
            self._loop_at[block] = self._enter_loop()

    def _goto(self, block: Block) -> None:
        if loop := self._loop_at.get(block):
            loop.last = self.block.position
        self.end("jump", loop.head if loop else block, repeats=loop)

    def _enter_loop(self) -> Loop:
        self.loops.append(loop := Loop(self.line, Block()))
        self.end("jump", loop.head, enters=loop, then=loop.head)
        return loop

    def _match(self, node: ast.Match) -> None:
        subject, after = self.value(node.subject), Block()
        for case in node.cases:
            body, otherwise = Block(), Block()
            pattern = case.pattern
            for option in pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]:
                match option:
                    case ast.MatchValue(value) if not case.guard:
                        equal = self.emit("operator.eq", subject, self.value(value))
                        self.branch(equal, body, more := Block(), more)
                    case ast.MatchAs(None, None) if not case.guard:
                        self.end("jump", body)
                    case _:
                        raise unsupported("patterns other than plain values and `_`")
            self.end("jump", otherwise, then=body)
            self.statements(case.body)
            self.end("jump", after, then=otherwise)
        self.fall_into(after)

    def _return(self, value: str, node: ast.stmt) -> None:
        scope = self.scope
        is_last = node is scope.tree.body[-1]
        if scope.caller:
            self.emit("copy", value, target=scope.result)
            if not is_last:
                self.end("jump", scope.after)
        else:
            self.emit("kernel result", value)
            if not is_last:
                self.end("return")

    def _raise(self, problem: str, then: Block | None) -> None:
        # Without debug=True a GPU just ends the thread.
        if self.debug:
            self.emit("fail", detail=problem)
        self.end("return", then=then)
