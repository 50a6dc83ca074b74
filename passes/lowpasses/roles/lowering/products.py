"""A `tile.dot`, as the MMA ops of its atom and the loads that feed them."""

from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.fragment_steps import fragment_of
from lowpasses.builder.kernel import Slot, Value
from lowpasses.plan.geometry import Rect
from lowpasses.plan.profile import Mma, held
from lowpasses.roles.lowering.tiles import Tiles
from lowpasses.tile.program import hint_of, loop_depth, loops_around, readers, untransposed


class DotLowering:
    def __init__(self, tiles: Tiles, product: Mma) -> None:
        self.tiles = tiles
        self.role = tiles.role
        self.product = product
        self.atom = product.atom
        is_alone = len(self.role.profile.products) == 1
        self.name = "mma" if is_alone else hint_of(product.op.result) or "mma"
        self.tile_k = tiles.geometry.padded(product.axes[2])

    def run(self) -> None:
        tiles = self.tiles
        op = self.product.op
        accumulators = {
            rect: tiles.zero(op.result, rect) if op.acc is None else self._own(op.acc, rect)
            for rect in tiles.parts(op.result)
        }
        if self.atom.reads_shared:
            tiles.held[op.result] = {r: self._in_place(acc, r) for r, acc in accumulators.items()}
            return
        step = self.tile_k if tiles.geometry.has_quadrants else self.atom.shape[2]
        for first in range(0, self.tile_k, step):
            self._from_registers(accumulators, first, step)
        tiles.held[op.result] = accumulators

    def _own(self, acc: SSAValue, rect: Rect) -> SSAValue:
        """An MMA overwrites its accumulator, so one that anything else needs is copied first."""
        tiles = self.tiles
        op = self.product.op
        piece = tiles.piece(acc, rect)
        source = untransposed(acc)
        if source not in tiles.held:
            return piece
        is_local = loop_depth(source) == len(loops_around(op))
        holders = [value for value, parts in tiles.held.items() if piece in parts.values()]
        if is_local and readers(source) == [op] and holders == [source]:
            return piece
        m = tiles.map_builder(acc, rect)
        kind, times = (i32, arith.MuliOp) if op.tile.dtype == "i32" else (f32, arith.MulfOp)
        same = times(m.element(piece, kind), m.region.constant(1.0, kind))
        return m.finish("copy", m.region.add(same))

    def _mma(self, name: str, acc: SSAValue, *operands: Value, reads: list[Slot]) -> SSAValue:
        options: dict[str, Any] = {"reads": reads, "atom": self.atom.name}
        return self.role.value(sched.MmaOp, name, acc, *operands, gives=acc.type, **options)

    def _in_place(self, acc: SSAValue, rect: Rect) -> SSAValue:
        """The atom reads its operands where they lie."""
        operands: list[Value] = []
        slots = []
        for side, operand in enumerate(self.product.operands):
            first = rect[side]
            if not side and self.role.config.transfers.loads_lhs(self.product):
                operands.append(self._fragment(0, Rect(first, 0, rect.rows, self.tile_k)))
            elif operand in self.tiles.in_buffers:
                slot, row = self._slot(operand, first)
                operands.append(row)
                slots.append(slot)
            else:
                operands.append(self.tiles.whole(operand))
        return self._mma(self.name, acc, *operands, reads=slots)

    def _slot(self, operand: SSAValue, row: int) -> tuple[Slot, Index]:
        """Where a row of the warpgroup's share of an operand lies."""
        slots, first_row = self.tiles.in_buffers[operand]
        part, row = divmod(row, self.tiles.geometry.own(held(operand).rows) // len(slots))
        return slots[part], first_row + row

    def _from_registers(self, accumulators: dict[Rect, SSAValue], first: int, step: int) -> None:
        """One slice along K. Parts in one row or column share a fragment."""
        lefts: dict[int, SSAValue] = {}
        rights: dict[int, SSAValue] = {}
        for rect, acc in accumulators.items():
            if rect.row not in lefts:
                lefts[rect.row] = self._fragment(0, Rect(rect.row, first, rect.rows, step))
            lhs = lefts[rect.row]
            if rect.col not in rights:
                is_chained = fragment_of(lhs).layout is not None
                columns = Rect(rect.col, first, rect.cols, step)
                rights[rect.col] = self._fragment(1, columns, is_chained)
            quadrant = f"{rect.row // rect.rows}{rect.col // rect.cols}"
            suffix = quadrant if self.tiles.geometry.has_quadrants else first // step
            name = f"{self.name}{suffix}"
            accumulators[rect] = self._mma(name, acc, lhs, rights[rect.col], reads=[])

    def _fragment(self, side: int, rect: Rect, is_chained: bool = False) -> SSAValue:
        """`is_chained` reorders K as an lhs has it that was an accumulator."""
        operand = self.product.operands[side]
        if operand not in self.tiles.in_buffers:
            return self.tiles.piece(operand, rect)
        slot, row = self._slot(operand, rect.row)
        usual = self.tiles.geometry.mma
        layout = usual.chained().rhs if is_chained else None
        if self.atom.layouts and usual not in self.atom.layouts:
            layout = self.atom.layouts[0].rhs if side else self.atom.layouts[0].lhs
        shape = Fragment(
            rect.rows, rect.cols, held(operand).dtype, "rhs" if side else "lhs", layout
        )
        number = rect.col // rect.cols
        name = f"load_{slot.buffer}{number if rect.cols < self.tile_k else ''}"
        options: dict[str, Any] = {
            "reads": [slot],
            "channel": side,
            "subtile": rect.row // rect.rows + number,
            "atom": self.atom.load_atom,
        }
        return self.role.value(sched.LoadOp, name, row, rect.col, gives=shape, **options)
