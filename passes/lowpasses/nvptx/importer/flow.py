"""A kernel's statements as basic blocks, with the registers that each reads and writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from lowdialect.algorithms.ssa import FlowNode
from lowpasses.nvptx.importer.syntax import (
    Address,
    Operand,
    PtxEntry,
    PtxFile,
    PtxStatement,
    Register,
    Vector,
)

_END = "#end"
_CASE = Register("#case", 1)
_BRANCHES = ("bra", "bra.uni")
_WITHOUT_RESULT = ("bar.", "barrier.", "tcgen05.dealloc", "nanosleep")
"""The instructions that start with a register, and only read it."""


@dataclass
class StatementBlock:
    """Statements with no branch among them."""

    statements: list[PtxStatement] = field(default_factory=list)
    branch: PtxStatement | None = None
    successors: list[int] = field(default_factory=list)
    """Of two, the first is taken where the branch's guard holds. With none, the kernel ends."""

    def node(self) -> FlowNode:
        node = FlowNode(self.successors, set(), set())
        for statement in (*self.statements, *filter(None, [self.branch])):
            node.uses.update({each.name for each in read_by(statement)} - node.defs)
            node.defs.update(each.name for each in written_by(statement))
        return node


def _registers(operands: Iterable[Operand | None]) -> Iterator[Register]:
    for operand in operands:
        if isinstance(operand, Register):
            yield operand
        elif isinstance(operand, Vector):
            yield from _registers(operand.items)
        elif isinstance(operand, Address):
            yield from _registers((operand.base, operand.coordinates))


def _has_result(statement: PtxStatement) -> bool:
    is_register = any(isinstance(each, Register | Vector) for each in statement.operands[:1])
    return is_register and not statement.opcode.startswith(_WITHOUT_RESULT)


def written_by(statement: PtxStatement) -> list[Register]:
    return list(_registers(statement.operands[: _has_result(statement)]))


def read_by(statement: PtxStatement) -> list[Register]:
    """A guarded instruction passes its result's old value on, and `wgmma` may add to it."""
    adds = statement.opcode.startswith("wgmma.") and statement.operands[3:4] != (0,)
    skipped = _has_result(statement) and not (statement.guard or adds)
    return list(_registers((statement.guard, *statement.operands[skipped:])))


def blocks_of(file: PtxFile, entry: PtxEntry) -> list[StatementBlock]:
    """The first block is empty, so that nothing jumps to it."""
    statements = [each for x in _without_spins(file, entry) for each in _plain(file, entry, x)]
    statements.append(PtxStatement(entry.offset, ":", (_END,)))
    targets = {each.operands[0] for each in statements if each.opcode == "bra"}
    blocks = [StatementBlock(), StatementBlock()]
    starts: dict[Operand, int] = {}
    for statement in statements:
        if statement.opcode == "bra":
            blocks[-1].branch = statement
            blocks.append(StatementBlock())
        elif statement.opcode != ":":
            blocks[-1].statements.append(statement)
        elif (label := statement.operands[0]) in targets:
            if blocks[-1].statements:
                blocks.append(StatementBlock())
            if starts.setdefault(label, len(blocks) - 1) != len(blocks) - 1:
                raise file.error(statement.offset, "this label is defined twice")
    for number, block in enumerate(blocks[:-1]):
        if (branch := block.branch) is not None:
            if branch.operands[0] not in starts:
                raise file.error(branch.offset, "this branch goes to no label in its scope")
            block.successors.append(starts[branch.operands[0]])
        if branch is None or branch.guard:
            block.successors.append(number + 1)
    return blocks


def _plain(file: PtxFile, entry: PtxEntry, statement: PtxStatement) -> Iterator[PtxStatement]:
    """Spells every way to leave a block as `bra`."""
    match statement.opcode, statement.operands:
        case "ret" | "ret.uni" | "exit", ():
            yield replace(statement, opcode="bra", operands=(_END,))
        case "bra" | "bra.uni", (str(),):
            yield replace(statement, opcode="bra")
        case "brx.idx" | "brx.idx.uni", (index, str(table)) if not statement.guard:
            if not (labels := entry.tables.get(table)):
                raise file.error(statement.offset, f"{table} is no list of .branchtargets")
            for number, label in enumerate(labels[:-1]):
                yield replace(statement, opcode="setp.eq.s32", operands=(_CASE, index, number))
                yield replace(statement, opcode="bra", operands=(label,), guard=_CASE)
            yield replace(statement, opcode="bra", operands=(labels[-1],))
        case opcode, _ if opcode in _BRANCHES:
            raise file.error(statement.offset, f"{opcode} takes one label")
        case _:
            yield statement


def _without_spins(file: PtxFile, entry: PtxEntry) -> Iterator[PtxStatement]:
    """A loop around `try_wait` loses its way back, since our wait blocks by itself."""
    statements = list(entry.statements)
    for at, statement in enumerate(statements):
        if statement.opcode.startswith(("mbarrier.try_wait", "mbarrier.test_wait")):
            if (
                rest := _after_spin(statement, statements[at - 1], statements[at + 1 :][:2])
            ) is None:
                cause = f"cannot import {statement.opcode} as a value"
                raise file.error(statement.offset, f"{cause}, but only in a loop of its own")
            statements[at + 1 : at + 3] = rest
        yield statement


def _after_spin(
    wait: PtxStatement, before: PtxStatement, after: Sequence[PtxStatement]
) -> Sequence[PtxStatement] | None:
    """What is left of the two statements after `wait`, if they only repeat it until it holds."""
    done = next(iter(wait.operands), None)
    if before.opcode != ":" or wait.guard or not isinstance(done, Register):
        return None
    jumps = [(each.guard, each.operands) if each.opcode in _BRANCHES else None for each in after]
    if jumps[:1] == [(done._replace(negated=True), before.operands)]:
        return after[1:]
    if jumps[1:] == [(None, before.operands)] and jumps[0] and after[0].guard == done:
        return [replace(after[0], guard=None)]
    return None
