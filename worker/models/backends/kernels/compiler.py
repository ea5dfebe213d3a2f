"""Just enough on top of llvmlite to write loops over vectors as Python expressions."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import binding, ir

INTEGER, FLOAT, POINTER = ir.IntType(64), ir.FloatType(), ir.PointerType()
_SMALL_INTEGER = ir.IntType(32)
_C_TYPES: dict[ir.Type, Any] = {
    INTEGER: ctypes.c_int64,
    FLOAT: ctypes.c_float,
    POINTER: ctypes.c_void_p,
}


def vector(lanes: int) -> ir.Type:
    return ir.VectorType(FLOAT, lanes)


@dataclass(frozen=True)
class Value:
    """A number, a vector of floats, or a pointer. Each operation writes its instruction."""

    builder: ir.IRBuilder
    raw: ir.Value

    def __add__(self, other: "Value | int") -> "Value":
        """A pointer moves by floats."""
        return self._moved(other, FLOAT) if self.raw.type == POINTER else self._apply("add", other)

    def __sub__(self, other: "Value | int") -> "Value":
        return self._apply("sub", other)

    def __mul__(self, other: "Value | int") -> "Value":
        return self._apply("mul", other)

    def __truediv__(self, other: "Value") -> "Value":
        return self._apply("div", other)

    def if_below(self, limit: "Value | int", then: "Value", otherwise: "Value") -> "Value":
        is_below = self.builder.icmp_signed("<", self.raw, _raw(limit))
        return Value(self.builder, self.builder.select(is_below, then.raw, otherwise.raw))

    def at_most(self, limit: "Value | int") -> "Value":
        return self._call("smin.i64", INTEGER, self.raw, _raw(limit))

    def sqrt(self) -> "Value":
        return self._call(f"sqrt.v{self.raw.type.count}f32", self.raw.type, self.raw)

    def sum(self) -> "Value":
        name = f"vector.reduce.fadd.v{self.raw.type.count}f32"
        return self._call(name, FLOAT, FLOAT(-0.0), self.raw, fastmath=["reassoc"])

    def load(self, kind: ir.Type = FLOAT) -> "Value":
        return Value(self.builder, self.builder.load(self.raw, align=4, typ=kind))

    def item(self, index: "Value", kind: ir.Type) -> "Value":
        return self._moved(index, kind).load(kind)

    def store(self, value: "Value") -> None:
        self.builder.store(value.raw, self.raw, align=4)

    def prefetch(self) -> None:
        """Starts to read a line into every cache. The address need not be valid."""
        self._call("prefetch.p0", ir.VoidType(), self.raw, *map(_SMALL_INTEGER, (0, 3, 1)))

    def _moved(self, steps: "Value | int", kind: ir.Type) -> "Value":
        return Value(self.builder, self.builder.gep(self.raw, [_raw(steps)], source_etype=kind))

    def _apply(self, name: str, other: "Value | int") -> "Value":
        kind, builder, operand = self.raw.type, self.builder, _raw(other)
        if kind == INTEGER:
            return Value(builder, getattr(builder, name)(self.raw, operand))
        if operand.type != kind:
            first = builder.insert_element(kind(ir.Undefined), operand, INTEGER(0))
            to_every_lane = ir.VectorType(_SMALL_INTEGER, kind.count)(None)
            operand = builder.shuffle_vector(first, first, to_every_lane)
        # `contract` lets a product and a sum become one instruction.
        return Value(builder, getattr(builder, f"f{name}")(self.raw, operand, flags=["contract"]))

    def _call(
        self, intrinsic: str, result: ir.Type, *arguments: ir.Value, fastmath: Sequence[str] = ()
    ) -> "Value":
        module, name = self.builder.module, f"llvm.{intrinsic}"
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return Value(self.builder, self.builder.call(function, arguments, fastmath=fastmath))


def _raw(value: Value | int) -> ir.Value:
    return value.raw if isinstance(value, Value) else INTEGER(value)


class Kernel:
    """A function that is being written. Python's own loops unroll; `range` and `tiles` do not."""

    def __init__(self, *parameters: ir.Type) -> None:
        self._module, self._parameters = ir.Module(), parameters
        function = ir.Function(self._module, ir.FunctionType(ir.VoidType(), parameters), "kernel")
        self._builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Value(self._builder, argument) for argument in function.args]

    def zero(self, kind: ir.Type) -> Value:
        return Value(self._builder, kind(None))

    def variable(self, first: Value) -> Value:
        """A pointer to a value that LLVM will keep in a register."""
        with self._builder.goto_entry_block():
            slot = self._builder.alloca(first.raw.type)
        slot.type = POINTER
        place = Value(self._builder, slot)
        place.store(first)
        return place

    def range(self, stop: Value | int) -> Iterator[Value]:
        return (start for start, _ in self.tiles(stop, 1))

    def tiles(self, stop: Value | int, *sizes: int) -> Iterator[tuple[Value, int]]:
        """The starts and sizes of tiles that cover `range(stop)`, from a loop for each size.

        A `stop` that is known now needs one size, and ends in a smaller tile. Otherwise the last
        size must be 1.
        """
        builder, counter = self._builder, self.variable(self.zero(INTEGER))
        if isinstance(stop, int):
            sizes = tuple(size for size in (sizes[0], stop % sizes[0]) if 0 < size <= stop)
        for size in sizes:
            test, body, after = (builder.append_basic_block() for _ in range(3))
            builder.branch(test)
            builder.position_at_end(test)
            start = counter.load(INTEGER)
            builder.cbranch(builder.icmp_signed("<=", (start + size).raw, _raw(stop)), body, after)
            builder.position_at_end(body)
            yield start, size
            counter.store(start + size)
            builder.branch(test)
            builder.position_at_end(after)

    def compiled(self) -> Callable[..., None]:
        """Machine code for this CPU. It takes a contiguous array for each pointer."""
        self._builder.ret_void()
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), jit=True
        )
        module = binding.parse_assembly(str(self._module))
        module.verify()
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
        engine = binding.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, *(_C_TYPES[kind] for kind in self._parameters))

        def run(*arguments: np.ndarray | float) -> None:
            # The engine owns the machine code, so this function must hold on to it.
            function = signature(engine.get_function_address("kernel"))
            function(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments))

        return run
