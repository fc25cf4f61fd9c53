"""Reads the launches, loops and writes of a program from the text that XLA's GPU compiler gives.

A launch is a fusion, a copy, a library's call or a hand-written kernel. It writes its results,
with these exceptions:

- A dynamic-update-slice or a scatter into an existing array writes only its updates.
- A hand-written kernel's result that shares an argument's memory is left out, because the text
  does not tell which part changes. Its whole size is given separately, as `aliased`.
- The scratch space of cuBLAS and cuDNN is left out.
"""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

_FREE = {
    *("parameter", "constant", "tuple", "get-tuple-element", "bitcast"),
    *("opt-barrier", "after-all", "add-dependency"),
}
_MOVES = {"copy", "transpose", "concatenate", "pad", "slice", "reshape", "reverse"}
_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.-]+) \(.*\{\n((?:.+\n)*?)\}", re.M)
_INSTRUCTION = re.compile(r"^ +(ROOT )?%([\w.-]+) = (.*?) ([a-z][\w-]*)\((.*?)\)(,.*)?$", re.M)
_ARRAY = re.compile(r"\b([a-z]\w*)\[([\d,]*)\]")


class Launch(NamedTuple):
    name: str
    kind: str  # "copy" if it only moves data, "conversion" if it also changes types, or "".
    result: str
    written: int
    aliased: int
    origin: str  # The JAX operation that it came from.


@dataclass
class Block:
    """A program, one turn of a loop, or one branch. Inner blocks are not in its own sums."""

    label: str
    turns: int | None = 1  # None if the host must read a result to know.
    launches: list[Launch] = field(default_factory=list)
    inner: list["Block"] = field(default_factory=list)

    @property
    def written(self):
        return sum(launch.written for launch in self.launches)

    @property
    def aliased(self):
        return sum(launch.aliased for launch in self.launches)

    def walk(self, depth=0):
        """Yields this block and all those inside it, each after its depth."""
        yield depth, self
        for block in self.inner:
            yield from block.walk(depth + 1)

    def total(self, measure):
        """Sums a measure of blocks over this one and every turn of its loops of known length."""
        return measure(self) + sum(b.turns * b.total(measure) for b in self.inner if b.turns)


class _Instruction(NamedTuple):
    name: str
    result: str
    operation: str
    operands: list["_Instruction"]
    attributes: str

    def attribute(self, pattern):
        found = re.search(pattern, self.attributes)
        return found[1] if found else None

    def callees(self, *keys):
        lists = (self.attribute(rf"\b{key}=(%[\w.-]+|\{{.*?\}})") or "" for key in keys)
        return re.findall(r"%([\w.-]+)", " ".join(lists))


class _Computation(NamedTuple):
    instructions: list[_Instruction]
    root: _Instruction


def outline(text):
    """Returns the outermost block of a program, given its `as_text()`."""
    found = _COMPUTATION.findall(text)
    computations = {name: _parse(body) for _, name, body in found}

    def fill(block, names):
        for step in (step for name in names for step in computations[name].instructions):
            if step.operation == "while":
                turns = step.attribute(r'"known_trip_count":\{"n":"(\d+)"')
                if turns is None:
                    loop = Block("loop whose end the host must read", None)
                    block.inner.append(fill(loop, step.callees("condition", "body")))
                else:
                    loop = Block(f"loop of {turns}", int(turns))
                    block.inner.append(fill(loop, step.callees("body")))
            elif step.operation == "conditional":
                keys = "branch_computations", "true_computation", "false_computation"
                for branch in step.callees(*keys):
                    block.inner.append(fill(Block("branch that the host picks", None), [branch]))
            elif step.operation in ("call", "async-start"):
                fill(block, step.callees("to_apply", "calls"))
            elif step.operation not in _FREE and not step.operation.endswith("-done"):
                block.launches.append(_launch(step, computations))
        return block

    return fill(Block("program"), [name for is_entry, name, _ in found if is_entry])


def _parse(body):
    by_name, root = {}, None
    for is_root, name, result, operation, operands, attributes in _INSTRUCTION.findall(body):
        operands = [by_name[operand] for operand in re.findall(r"%([\w.-]+)", operands)]
        by_name[name] = _Instruction(name, result, operation, operands, attributes)
        root = by_name[name] if is_root else root
    return _Computation(list(by_name.values()), root)


def _launch(step, computations):
    work, aliased = _Computation([step], step), 0
    if step.operation in ("fusion", "fusion-start"):
        work = computations[step.callees("calls")[0]]
    written = _written(work.root, is_fused=work.root is not step)
    if step.operation == "custom-call":
        sizes = _sizes(step.result)
        if len(sizes) > 1 and step.attribute(r'custom_call_target="(__cublas|__cudnn)'):
            written -= sizes[-1]
        else:
            pairs = step.attribute(r"output_to_operand_aliasing=\{(.*?\))\}(?:, [a-z]|$)") or ""
            aliased = sum(sizes[int(index or 0)] for index in re.findall(r"\{(\d*)\}: ", pairs))

    operations = {inner.operation for inner in work.instructions} - _FREE
    kind = ""
    if operations <= _MOVES | {"convert"}:
        kind = "conversion" if "convert" in operations else "copy"
    result = ", ".join(f"{dtype}[{shape}]" for dtype, shape in _ARRAY.findall(step.result))
    origin = step.attribute(r'op_name="(.*?)"') or ""
    return Launch(step.name, kind, result, written - aliased, aliased, origin)


def _written(step, is_fused):
    step = _behind_views(step)
    if step.operation == "tuple":
        return sum(_written(operand, is_fused) for operand in step.operands)
    whole = sum(_sizes(step.result))
    if step.operation not in ("dynamic-update-slice", "scatter"):
        return whole
    if is_fused and _behind_views(step.operands[0]).operation != "parameter":
        return whole  # The same launch computes the array that it updates.
    targets = len(_sizes(step.result))
    updates = step.operands[-targets:] if step.operation == "scatter" else step.operands[1:2]
    return sum(sum(_sizes(update.result)) for update in updates)


def _behind_views(step):
    return _behind_views(step.operands[0]) if step.operation == "bitcast" else step


def _sizes(result):
    """Returns the bytes of each array in a type such as `(f32[8,2]{1,0}, pred[])`."""
    sizes = []
    for dtype, shape in _ARRAY.findall(result):
        bits = re.search(r"\d+", dtype)
        count = math.prod(int(length) for length in shape.split(",") if length)
        sizes.append(count * (int(bits[0]) if bits else 8) // 8)
    return sizes
