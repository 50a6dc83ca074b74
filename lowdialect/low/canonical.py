"""What `canonicalize` does to `low`: it sees through slices, concats and storage views."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from lowdialect.low.functions import enclosing_function
from lowdialect.low.ownership import is_consumed
from lowdialect.low.registers import ConcatOp, SliceOp, register_type
from lowdialect.low.storage import StorageAddressOp, StorageViewOp


class Simplify(RewritePattern):
    """Replace an op by a simpler one on its operands' operands, or by one of those itself.

    Either way the earlier value lives longer, so it must be one that nothing consumes, and its
    registers must be still to choose.
    """

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        function = enclosing_function(op)
        if op.attributes or (function and (function.is_locked or function.is_allocated)):
            return
        simpler = _simpler(op)
        if isinstance(simpler, Operation):
            keeps_types = simpler.result_types == op.result_types
            if keeps_types and not any(map(is_consumed, simpler.operands)):
                simpler.location = op.location
                rewriter.replace(op, simpler)
            else:
                simpler.erase()
        elif simpler is not None and _can_stand_for(simpler, op.results[0]):
            rewriter.replace(op, [], [simpler])


def _can_stand_for(value: SSAValue, other: SSAValue) -> bool:
    return value.type == other.type and not is_consumed(value) and not is_consumed(other)


def _simpler(op: Operation) -> Operation | SSAValue | None:
    if isinstance(op, SliceOp):
        return _simpler_slice(op.source, op.start, op.result.type.count)
    if isinstance(op, ConcatOp):
        return op.sources[0] if len(op.sources) == 1 else _joined_slices(op.sources)
    if isinstance(op, StorageViewOp | StorageAddressOp):
        view = op.storage.owner
        if isinstance(view, StorageViewOp) and isinstance(op, StorageViewOp):
            return StorageViewOp(view.storage, op.length, view.start + op.start)
        if isinstance(view, StorageViewOp):
            return StorageAddressOp(view.storage, op.result.type, view.start + op.start)
    return None


def _simpler_slice(source: SSAValue, start: int, units: int) -> Operation | SSAValue | None:
    if units == register_type(source).count:
        return source
    maker = source.owner
    if isinstance(maker, SliceOp):
        return SliceOp(maker.source, maker.start + start, units)
    if not isinstance(maker, ConcatOp):
        return None
    whole_parts: list[SSAValue] = []
    first = 0
    for part in maker.sources:
        end = first + register_type(part).count
        if first <= start and start + units <= end:
            return _part_of(part, start - first, units)
        if start <= first and end <= start + units:
            whole_parts.append(part)
        first = end
    is_exact = sum(register_type(part).count for part in whole_parts) == units
    return ConcatOp(whole_parts) if is_exact else None


def _joined_slices(parts: Sequence[SSAValue]) -> Operation | SSAValue | None:
    """The one slice that neighbouring slices of one value make up."""
    head = parts[0].owner
    if not isinstance(head, SliceOp):
        return None
    end = head.start
    for part in parts:
        maker = part.owner
        if not isinstance(maker, SliceOp) or maker.source is not head.source or maker.start != end:
            return None
        end += maker.result.type.count
    return _part_of(head.source, head.start, end - head.start)


def _part_of(value: SSAValue, start: int, units: int) -> Operation | SSAValue:
    return value if units == register_type(value).count else SliceOp(value, start, units)
