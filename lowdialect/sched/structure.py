"""The frame of a schedule: a kernel, its roles, and the buffers and rings between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal, Self

from xdsl.dialects.builtin import IndexType, MemRefType, StringAttr, f32
from xdsl.ir import Attribute, Block, Region
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, NoTerminator, SymbolOpInterface

from lowdialect.abi import Call
from lowdialect.algorithms.op_desc import KERNEL_TAGS
from lowdialect.compat.nominal import NominalMeta
from lowdialect.diagnostics import OpError
from lowdialect.errors import suggest
from lowdialect.records import attributes_of, print_attributes, read_record
from lowdialect.sched.attributes import DescAttr, Tile, TileAttr
from lowdialect.sched.machine import check_on_machine, machine_of
from lowdialect.spelling import check_own_names, field_names
from lowdialect.targets.atoms import MemorySpace

_MOST_WARPS = 32


class NamedOp(IRDLOperation, metaclass=NominalMeta):
    """An op that reads `sched.x @name {attributes}`."""

    sym_name = prop_def(StringAttr)

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        print_attributes(printer, self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name()
        attributes = parser.parse_optional_attr_dict()
        return cls.create(properties={"sym_name": name}, attributes=attributes)


def _parse_body(parser: Parser, arguments: Sequence[Parser.Argument] = ()) -> Region:
    region = parser.parse_region(arguments or None)
    if not region.blocks:
        region.add_block(Block())
    return region


def _require_positive(op: IRDLOperation, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < 1:
            raise OpError(op, f"{name} of {op.name} is {value}; it must be at least 1")


@dataclass(frozen=True)
class Launch:
    """A kernel's launch configuration: its target, grid, cluster, arguments and workspace."""

    target: str
    grid: tuple[int, int]
    """Blocks along x and y; with `grid_axes`, blocks for each `grid_per` elements of those axes."""
    axes: tuple[str, ...]
    """A letter for each axis of each argument. Axes that share a letter have one size."""
    align: tuple[int, ...]
    """For each argument, the bytes that divide its address and its row pitch."""
    grid_axes: tuple[str, str] = ("", "")
    grid_per: tuple[int, int] = (1, 1)
    cluster: tuple[int, int] = (1, 1)
    """Blocks along x and y."""
    source: str = ""
    """The function that says what the kernel computes."""
    partials: int = 0
    """Workspace slots for partial accumulators, each a `partial_tile` of f32."""
    partial_tile: tuple[int, int] = (0, 0)
    counters: int = 0
    """Workspace counters, which start at zero."""
    workspace_axes: str = ""
    """If given, `partials` and `counters` are for each `workspace_per` elements of these axes."""
    workspace_per: tuple[int, ...] = ()
    resident: int = 0
    """Blocks that wait on each other."""
    early_successor: bool = True
    """Where launches overlap: the next one's blocks may take SMs before all of this one's end."""


@irdl_op_definition
class KernelOp(NamedOp):
    """A kernel as an op schedule: buffers and rings, then the roles that run side by side.

    `sched.kernel @k(%a: memref<64x64xf16>) attributes {target = "sm_90a", ...} {...}`

    An argument of type `index` or `f32` is a number that the caller passes at launch.
    """

    name = "sched.kernel"

    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface())

    def __init__(self, name: str, launch: Launch, body: Block) -> None:
        properties = {"sym_name": StringAttr(name)}
        super().__init__(
            properties=properties, attributes=attributes_of(launch), regions=[Region(body)]
        )

    @property
    def launch(self) -> Launch:
        return read_record(Launch, self)

    def verify_(self) -> None:
        check_own_names(self, field_names(Launch, Call))
        launch = self.launch
        arguments = self.body.block.args
        _require_positive(self, grid=min(*launch.grid, *launch.grid_per))
        _require_positive(self, cluster=min(launch.cluster), align=min(launch.align, default=1))
        if not len(arguments) == len(launch.axes) == len(launch.align):
            raise OpError(self, f"axes and align each need {len(arguments)} items, one an argument")
        for argument, axes, align in zip(arguments, launch.axes, launch.align, strict=True):
            if argument.type in (IndexType(), f32):
                if axes or align != 1:
                    raise OpError(self, f'an {argument.type} argument has axes "" and align 1')
            elif not isinstance(argument.type, MemRefType):
                raise OpError(self, f"a kernel takes memrefs, index and f32, not {argument.type}")
            elif len(argument.type.shape) != len(axes):
                raise OpError(
                    self, f'axes "{axes}" need a memref of that rank, not {argument.type}'
                )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_block_argument)
        printer.print_string(" attributes")
        print_attributes(printer, self.attributes)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name()
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
        parser.parse_keyword("attributes")
        attributes = parser.parse_optional_attr_dict()
        body = _parse_body(parser, arguments)
        return cls.create(properties={"sym_name": name}, attributes=attributes, regions=[body])


@dataclass(frozen=True)
class RoleConfig:
    """The warps of a role: `teams` warpgroups, each of `warps`."""

    warps: tuple[int, int] = (1, 1)
    """A warpgroup's warps along M and N. They share each fragment, and meet at each barrier."""
    teams: int = 1
    """How many warpgroups. Each runs the whole region on its own."""
    first_warp: int = 0
    registers: int = 0
    """For each thread; 0 leaves them as they are at launch."""
    staggered: bool = False
    """The second half of the warps runs one barrier behind the first."""
    first_block: bool = False
    """Only the first block of a cluster has this role."""

    @property
    def warpgroup_warps(self) -> int:
        """How many warps each warpgroup has."""
        return prod(self.warps)

    team_warps = warpgroup_warps
    """Its released name."""

    @property
    def lockstep_warps(self) -> int:
        """How many warps are at the same barrier: a warpgroup, or a staggered half of one."""
        return self.warpgroup_warps // (1 + self.staggered)

    @property
    def all_warps(self) -> range:
        return range(self.first_warp, self.first_warp + self.teams * self.warpgroup_warps)


@irdl_op_definition
class RoleOp(NamedOp):
    """One branch of a warp-specialised kernel: the program of some of a block's warps.

    `sched.role @consumer attributes {warps = [4, 1], teams = 2, first_warp = 4} {...}`
    """

    name = "sched.role"

    body = region_def("single_block")

    traits = traits_def(NoTerminator(), HasParent(KernelOp))

    def __init__(self, name: str, role_config: RoleConfig, body: Block) -> None:
        properties = {"sym_name": StringAttr(name)}
        super().__init__(
            properties=properties, attributes=attributes_of(role_config), regions=[Region(body)]
        )

    @property
    def config(self) -> RoleConfig:
        return read_record(RoleConfig, self)

    def verify_(self) -> None:
        check_own_names(self, field_names(RoleConfig))
        role_config = self.config
        _require_positive(self, warps=min(role_config.warps), teams=role_config.teams)
        if min(role_config.first_warp, role_config.registers) < 0:
            raise OpError(self, "first_warp and registers may not be negative")
        if (end := role_config.all_warps.stop) > _MOST_WARPS:
            raise OpError(self, f"this role needs {end} warps; no block has over {_MOST_WARPS}")
        if role_config.staggered and role_config.warpgroup_warps % 2:
            raise OpError(
                self, f"a warpgroup of {role_config.warpgroup_warps} has no two halves to stagger"
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        printer.print_string(" attributes" * bool(self.attributes))
        print_attributes(printer, self.attributes)
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name()
        attributes: dict[str, Attribute] = {}
        if parser.parse_optional_keyword("attributes"):
            attributes = parser.parse_optional_attr_dict()
        body = _parse_body(parser)
        return cls.create(properties={"sym_name": name}, attributes=attributes, regions=[body])


@dataclass(frozen=True)
class Storage:
    """How many slots a shared-memory buffer has, and who shares it."""

    slots: int | None = None
    """Left out, the modulo scheduler derives it."""
    scope: Literal["block", "team", "wave"] = "block"
    """Who shares one copy; `team` is a warpgroup. A wave's own buffer needs no barrier."""
    column_major: bool = False
    channel: int = -1
    """Bare `sched.op`s of this channel access this buffer."""
    memory: str = "shared"
    """One of the `sched.machine`'s, or a `MemorySpace` in which the target keeps buffers."""


@irdl_op_definition
class BufferOp(NamedOp):
    """Shared memory for several tiles. Position p lies in slot p mod `slots`.

    `sched.buffer @a {slots = 4} : 128x64xbf16`
    """

    name = "sched.buffer"

    slot = opt_prop_def(TileAttr)

    def __init__(self, name: str, tile: Tile, storage: Storage) -> None:
        properties = {"sym_name": StringAttr(name), "slot": TileAttr(tile)}
        super().__init__(properties=properties, attributes=attributes_of(storage))

    @property
    def storage(self) -> Storage:
        return read_record(Storage, self)

    @property
    def tile(self) -> Tile:
        if self.slot is None:
            raise OpError(self, f"@{self.symbol} needs a tile type, as in `: 128x64xbf16`")
        return self.slot.data

    @property
    def slot_bytes(self) -> int:
        return 0 if self.slot is None else self.tile.bytes

    def verify_(self) -> None:
        check_own_names(self, field_names(Storage))
        _require_positive(self, slots=self.storage.slots)
        if (memory := self.storage.memory) not in list(MemorySpace):
            known = list(machine_of(self).memories or map(str, MemorySpace))
            if memory not in known:
                raise OpError(self, f"unknown memory {memory}{suggest(memory, known)}")

    def print(self, printer: Printer) -> None:
        super().print(printer)
        if self.slot is not None:
            printer.print_string(f" : {self.tile}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        if parser.parse_optional_punctuation(":"):
            op.slot = TileAttr(Tile.parse(parser))
        return op


@dataclass(frozen=True)
class RingConfig:
    """The buffers that a ring guards, and who takes part in it."""

    buffers: tuple[str, ...] = ()
    slots: int | None = None
    """Only for a ring with no buffers, which passes bare signals."""
    reach: Literal["block", "cluster", "broadcast", "first_block", "pair"] = "block"
    """`cluster`: each block's copies may land in all, so a release goes to all. `broadcast`: the
    first block fills the slots of all. `first_block`: the other blocks skip the ring's ops.
    `pair`: each of two blocks fills its own slots, and the first multiplies from those of both."""
    exclusive: bool = False
    """One warpgroup, not every warpgroup, takes each position."""

    @property
    def spans_blocks(self) -> bool:
        return self.reach in ("cluster", "broadcast", "pair")


@irdl_op_definition
class RingOp(NamedOp):
    """A producer-consumer pipeline over some buffers, with a full and an empty barrier per slot.

    `sched.ring @operands {buffers = ["a", "b"]}`

    The producer acquires a position, writes it and commits it. Each consumer awaits it, reads it
    and releases it. An acquire blocks until the slot's previous position is released.
    """

    name = "sched.ring"

    def __init__(self, name: str, ring_config: RingConfig) -> None:
        properties = {"sym_name": StringAttr(name)}
        super().__init__(properties=properties, attributes=attributes_of(ring_config))

    @property
    def config(self) -> RingConfig:
        return read_record(RingConfig, self)

    def warpgroups_of(self, role_config: RoleConfig) -> int:
        """How many of a role's warpgroups take each position."""
        return 1 if self.config.exclusive else role_config.teams

    def verify_(self) -> None:
        check_own_names(self, field_names(RingConfig))
        ring_config = self.config
        _require_positive(self, slots=ring_config.slots)
        if bool(ring_config.buffers) == bool(ring_config.slots):
            raise OpError(self, "a ring has either buffers or, to pass bare signals, slots")


@irdl_op_definition
class CostOp(IRDLOperation, metaclass=NominalMeta):
    """One entry of a cost model: what the logical ops of its tag cost, here and in nested regions.

    `sched.cost <tag = 0, resource = global_mem, latency = 200, role = global_load, vm_cost = 2>`
    """

    name = "sched.cost"

    entry = prop_def(DescAttr)

    def verify_(self) -> None:
        if (tag := self.entry.data.tag) not in KERNEL_TAGS:
            raise OpError(self, f"tag {tag} takes no cost; a kernel's own tags are 0 to 127")
        check_on_machine(self, self.entry.data)
        other = self.prev_op
        while other and not (isinstance(other, CostOp) and other.entry.data.tag == tag):
            other = other.prev_op
        if other is not None:
            raise OpError(self, f"tag {tag} has two costs; remove one", [(other, "the first")])

    def print(self, printer: Printer) -> None:
        print_attributes(printer, self.attributes)
        printer.print_string(" ")
        self.entry.print_parameter(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        entry = DescAttr(DescAttr.parse_parameter(parser))
        return cls.create(properties={"entry": entry}, attributes=attributes)
