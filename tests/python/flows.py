# SPDX-License-Identifier: MIT
"""Random graphs of branches, loops and state, in which tensors alias as often as they can.

Every tensor is a square of small whole numbers, so that any may stand for any other, and
results are exact.
"""

import itertools
import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SIDE = 4
DEEPEST = 3


def port(name, shape=(SIDE, SIDE), dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


class Block:
    """The nodes of one graph, which sees the squares and the turns of those around it."""

    def __init__(self, flow, squares, turns=(), depth=0):
        self.flow, self.random = flow, flow.random
        self.squares, self.turns, self.depth = list(squares), list(turns), depth
        self.nodes, self.flags = [], []

    def node(self, operator, *operands, outputs=None, **attributes):
        inputs = [x if isinstance(x, str) else self.flow.constant(x) for x in operands]
        names = [self.flow.name() for _ in range(outputs or 1)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names if outputs else names[0]

    def any(self):
        return self.random.choice(self.squares[-4:] if self.random.random() < 0.6 else self.squares)

    def some(self, count):
        return [self.any() for _ in range(count)]

    def rows(self, x, start, end):
        return self.node("Slice", x, [start], [end], [0])

    def element(self):
        flat = self.node("Reshape", self.any(), [-1])
        return self.node("Gather", flat, self.random.randrange(SIDE * SIDE))

    def flag(self):
        if not self.flags or self.random.random() < 0.7:
            self.flags.append(self.node("Less", self.element(), self.element()))
        return self.random.choice(self.flags[-2:])

    def index(self):
        if self.turns and self.random.random() < 0.5:
            return self.random.choice(self.turns)
        return self.node("Mod", self.node("Cast", self.element(), to=TensorProto.INT64), SIDE)

    def bounded(self, x):
        return self.node("Mod", x, np.float32(11), fmod=1)

    def plain(self):
        x, y, z = self.some(3)
        node, cut = self.node, self.random.randrange(1, SIDE)
        return self.random.choice(
            [
                lambda: node("Neg", x),
                lambda: node("Add", x, np.float32(1)),
                lambda: node("Max", x, node("Transpose", y)),
                lambda: node("Min", x, self.rows(y, cut, cut + 1)),
                lambda: node("Where", node("Less", x, y), z, x),
                lambda: self.bounded(node("Sub", x, y)),
                lambda: self.bounded(node("Add", node("MatMul", self.bounded(x), y), z)),
                lambda: node("Where", self.flag(), x, y),
                lambda: node("Transpose", x),
                lambda: node("Slice", x, [-1], [-SIDE - 1], [cut % 2], [-1]),
                lambda: node("Expand", self.rows(x, cut, cut + 1), [SIDE, SIDE]),
                lambda: node("Concat", self.rows(x, cut, SIDE), self.rows(y, 0, cut), axis=0),
                lambda: node("Concat", self.rows(x, 0, cut), self.rows(y, cut, SIDE), axis=0),
                lambda: node("Identity", self.flow.square()),
                *[lambda: self.scatter(x, y)] * 3,
            ]
        )()

    def scatter(self, x, y):
        index = self.node("Reshape", self.index(), [1, 1])
        reduction = self.random.choice(["none", "max"])
        return self.node("ScatterND", x, index, self.rows(y, 1, 2), reduction=reduction)

    def inner(self, squares=(), turns=()):
        block = Block(self.flow, [*self.squares, *squares], [*self.turns, *turns], self.depth + 1)
        block.grow(self.random.randrange(5))
        return block

    def results(self, names):
        """ONNX Runtime wants each output made by a node of its own."""
        return [port(self.node("Identity", name)) for name in names]

    def graph(self, inputs, outputs):
        return helper.make_graph(self.nodes, self.flow.name(), inputs, outputs)

    def branch(self):
        count, sides = self.random.randint(1, 3), {}
        for side in ("then_branch", "else_branch"):
            block = self.inner()
            sides[side] = block.graph([], block.results(block.some(count)))
        flag = self.flag() if self.random.random() < 0.9 else self.random.random() < 0.5
        return self.node("If", flag, outputs=count, **sides)

    def carried(self, block, names):
        """Often the same ones, in another order."""
        shuffled = self.random.sample(names, len(names))
        return block.results(x if self.random.random() < 0.3 else block.any() for x in shuffled)

    def loop(self):
        turn, condition = self.flow.name(), self.flow.name()
        names = [self.flow.name() for _ in range(self.random.randint(1, 3))]
        kind = self.random.choice(["stacking", "counted", "on data", "breaking"])
        block = self.inner(names, [turn])
        again = block.flag() if kind == "breaking" else block.node("Identity", condition)
        inputs = [port(turn, [], TensorProto.INT64), port(condition, [], TensorProto.BOOL)]
        outputs = [port(again, [], TensorProto.BOOL), *self.carried(block, names)]
        outputs += block.results(block.some(kind == "stacking"))
        count = {"stacking": SIDE, "on data": self.index()}.get(kind, self.random.randrange(SIDE))
        results = self.node(
            "Loop",
            count,
            self.flag() if kind == "breaking" else True,
            *self.some(len(names)),
            outputs=len(outputs) - 1,
            body=block.graph([*inputs, *map(port, names)], outputs),
        )
        stacked = [self.node("Gather", x, self.index()) for x in results[len(names) :]]
        return results[: len(names)] + stacked

    def scan(self):
        names = [self.flow.name() for _ in range(self.random.randint(0, 2))]
        item, choose = self.flow.name(), self.random.randrange
        block = self.inner([*names, item])
        outputs = self.carried(block, names) + block.results(block.some(1))
        axis = choose(3)
        pair = [self.node("Unsqueeze", x, [axis]) for x in self.some(2)]
        stacked_along = choose(3)
        *results, stacked = self.node(
            "Scan",
            *self.some(len(names)),
            self.node("Concat", *pair, axis=axis),
            outputs=len(outputs),
            body=block.graph(list(map(port, [*names, item])), outputs),
            num_scan_inputs=1,
            scan_input_axes=[axis - 3 * choose(2)],
            scan_input_directions=[choose(2)],
            scan_output_axes=[stacked_along],
            scan_output_directions=[choose(2)],
        )
        return [*results, self.node("Gather", stacked, choose(2), axis=stacked_along)]

    def grow(self, count):
        for _ in range(count):
            if self.depth < DEEPEST and self.random.random() < self.flow.nesting:
                self.squares += self.random.choice([self.branch, self.loop, self.scan])()
            else:
                self.squares.append(self.plain())


class Flow:
    """A model, with `feeds` for its inputs. Each input `sN` is renewed by the output `sN_next`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nesting = self.random.choice([0, 0.2, 0.4, 0.4])
        self.numbers = itertools.count()
        self.constants = []
        states = [f"s{i}" for i in range(self.random.randint(1, 3))]
        self.feeds = {name: self.square() for name in ["x", "y", *states]}

        block = Block(self, self.feeds)
        block.grow(self.random.randint(2, 8))
        outputs = [f"out{i}" for i in range(self.random.randint(1, 3))]
        outputs += [f"{name}_next" for name in states]
        for name in outputs:
            block.nodes.append(helper.make_node("Identity", [block.any()], [name]))
        graph = block.graph(list(map(port, self.feeds)), list(map(port, outputs)))
        graph.output.extend(port(name, [], TensorProto.BOOL) for name in block.flags[:1])
        graph.initializer.extend(self.constants)
        opsets = [helper.make_opsetid("", 18)]
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def name(self):
        return f"v{next(self.numbers)}"

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.name()))
        return self.constants[-1].name

    def square(self):
        numbers = [self.random.randint(-9, 9) for _ in range(SIDE * SIDE)]
        return np.float32(numbers).reshape(SIDE, SIDE)
