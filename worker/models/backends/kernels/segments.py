"""Kernels over consecutive segments of rows, each with its own `inputs` by `outputs` matrix.

Each starts with the number of segments, their offsets and their matrices' addresses. Most segments
have so few rows that the time goes to memory, so each matrix is read once, in order, and fetched
ahead of the arithmetic.
"""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from operator import add
from typing import Any, NamedTuple

import torch

from recli.worker.models.backends.kernels import TILE_SHAPES
from recli.worker.models.backends.kernels.compiler import (
    FLOAT,
    INTEGER,
    POINTER,
    Kernel,
    Value,
    vector,
)

_TILE_ROWS = 6
_BLOCK_ROWS = 48  # of a matrix, which stay in the cache for all of a segment's tiles
_CACHE_LINE = 16  # floats


class _Cell(NamedTuple):
    """One register of a tile."""

    row: int
    column: int
    kind: Any


class _SegmentKernel(Kernel):
    def __init__(self, outputs: int, *parameters: Any) -> None:
        super().__init__(INTEGER, POINTER, POINTER, *parameters)
        self._count, self._offsets, self._matrices, *self.arguments = self.arguments
        self._outputs = outputs
        self._lanes, self._vectors = TILE_SHAPES[torch.backends.cpu.get_cpu_capability()]

    def segments(self, backwards: bool = False) -> Iterator[tuple[Value, Value, Value, Value]]:
        """Each one's number, first row, number of rows and matrix."""
        for turn in self.range(self._count):
            number = self._count - 1 - turn if backwards else turn
            start, end = (self._offsets.item(at, INTEGER) for at in (number, number + 1))
            yield number, start, end - start, self._matrices.item(number, POINTER)

    def matrix_after(self, number: Value) -> Value:
        return self._matrices.item((number + 1).at_most(self._count - 1), POINTER)

    def columns(self) -> Iterator[tuple[Value, int]]:
        return self.tiles(self._outputs, self._lanes * self._vectors)

    def cells(self, height: int, width: int) -> list[_Cell]:
        return [
            _Cell(row, column, vector(min(self._lanes, width - column)))
            for row in range(height)
            for column in range(0, width, self._lanes)
        ]

    def add_outer_product(
        self, sums: dict[_Cell, Value], left: Value, stride: int, right: Value
    ) -> None:
        for (row, column, kind), total in sums.items():
            term = (right + column).load(kind) * (left + row * stride).load()
            total.store(total.load(kind) + term)


def _prefetch(start: Value, floats: int) -> None:
    for line in range(0, floats, _CACHE_LINE):
        (start + line).prefetch()


@cache
def product(inputs: int, outputs: int) -> Callable[..., None]:
    """`results += rows @ matrix`"""
    kernel = _SegmentKernel(outputs, POINTER, POINTER)
    rows, results = kernel.arguments
    for number, start, size, matrix in kernel.segments():
        for first, depth in kernel.tiles(inputs, _BLOCK_ROWS):
            block_after = matrix + (first + depth) * outputs
            ahead = (first + depth).if_below(inputs, block_after, kernel.matrix_after(number))
            for column, width in kernel.columns():
                right = matrix + first * outputs + column
                for row, height in kernel.tiles(size, _TILE_ROWS, 3, 1):
                    left = rows + (start + row) * inputs + first
                    corner = results + (start + row) * outputs + column
                    places = {
                        cell: corner + (cell.row * outputs + cell.column)
                        for cell in kernel.cells(height, width)
                    }
                    sums = {cell: kernel.variable(places[cell].load(cell.kind)) for cell in places}
                    for next_row in range(height, 2 * height):
                        _prefetch(left + next_row * inputs, depth)
                    for step in kernel.range(depth):
                        _prefetch(ahead + column * depth + step * width, width)
                        kernel.add_outer_product(sums, left + step, inputs, right + step * outputs)
                    for cell, place in places.items():
                        place.store(sums[cell].load(cell.kind))
    return kernel.compiled()


@cache
def row_gradients(inputs: int, outputs: int) -> Callable[..., None]:
    """`results = grads @ matrix.T`"""
    kernel = _SegmentKernel(outputs, POINTER, POINTER)
    grads, results = kernel.arguments
    kinds = dict.fromkeys(cell.kind for cell in kernel.cells(1, outputs))
    for _, start, size, matrix in kernel.segments():
        for first, height in kernel.tiles(inputs, _TILE_ROWS):
            for row in kernel.range(size):
                sums = [
                    {kind: kernel.variable(kernel.zero(kind)) for kind in kinds}
                    for _ in range(height)
                ]
                for column, width in kernel.columns():
                    left = grads + (start + row) * outputs + column
                    right = matrix + first * outputs + column
                    for at, offset, kind in kernel.cells(height, width):
                        weights = (right + (at * outputs + offset)).load(kind)
                        total = sums[at][kind]
                        total.store(total.load(kind) + (left + offset).load(kind) * weights)
                for at, parts in enumerate(sums):
                    totals = (part.load(kind).sum() for kind, part in parts.items())
                    (results + (start + row) * inputs + first + at).store(reduce(add, totals))
    return kernel.compiled()


@cache
def adamw(inputs: int, outputs: int) -> Callable[..., None]:
    """A step along `rows.T @ grads`, which exists only a tile at a time, in registers.

    `rates` and `scales` have each matrix's corrections for the two moments' bias, and the rates
    include lr. `kept` is the share of a weight that decay leaves, and a pace is 1 - beta.
    """
    kernel = _SegmentKernel(outputs, *[POINTER] * 6, *[FLOAT] * 4)
    means, squares, rates, scales, rows, grads, kept, pace1, pace2, eps = kernel.arguments
    # Backwards, so that this and `product` each start with what the other left in the cache.
    for number, start, size, matrix in kernel.segments(backwards=True):
        arrays = [matrix, means.item(number, POINTER), squares.item(number, POINTER)]
        rate, scale = rates.item(number, FLOAT), scales.item(number, FLOAT)
        for first, height in kernel.tiles(inputs, _TILE_ROWS):
            for column, width in kernel.columns():
                corners = [array + first * outputs + column for array in arrays]
                ahead = [array + (first + height) * outputs + column * height for array in arrays]
                cells, last_line = kernel.cells(height, width), height * width // _CACHE_LINE
                sums = {cell: kernel.variable(kernel.zero(cell.kind)) for cell in cells}
                for step in kernel.range(size):
                    left = rows + (start + step) * inputs + first
                    (left + _CACHE_LINE).prefetch()
                    for place in ahead:
                        (place + step.at_most(last_line) * _CACHE_LINE).prefetch()
                    right = grads + (start + step) * outputs + column
                    kernel.add_outer_product(sums, left, 1, right)
                for (row, offset, kind), total in sums.items():
                    for place in ahead:
                        (place + (row * width + offset)).prefetch()
                    places = [corner + (row * outputs + offset) for corner in corners]
                    grad, weight, mean, square = (place.load(kind) for place in (total, *places))
                    mean += (grad - mean) * pace1
                    square += (grad * grad - square) * pace2
                    weight = weight * kept - mean * rate / (square.sqrt() * scale + eps)
                    for place, value in zip(places, (weight, mean, square), strict=True):
                        place.store(value)
    return kernel.compiled()
