"""The printed IR is the whole state: it compiles alike, and an edit counts or is refused."""

import re
from functools import cache

import pytest

import example_kernels
import lowtools
from example_kernels import CALLS, attention, causal_attention, matmul, printed, rms_norm
from lowdialect.errors import Error, SourceWarning
from sampling import slow

pytestmark = pytest.mark.filterwarnings("error::lowdialect.errors.SourceWarning")
QUICK_CALLS = (example_kernels.two_layers, example_kernels.embed, rms_norm)


@pytest.mark.parametrize(
    "call, target",
    [
        *((call, "sm_90a") if call in QUICK_CALLS else slow(call, "sm_90a") for call in CALLS),
        slow(causal_attention, "gfx942"),
        slow(example_kernels.linear_attention, "sm_80"),
        (example_kernels.column_sums, "gfx1100"),
    ],
)
@pytest.mark.every_other
def test_printed_ir_compiles_to_the_same_assembly(call, target):
    source = call().ir()
    assembly = lowtools.compile(source, target=target).assembly
    inferred = printed(source, target=target, until="inferred")
    assert printed(inferred, until="inferred") == inferred
    assert lowtools.compile(inferred).assembly == assembly
    assert lowtools.compile(printed(inferred, until="logical")).assembly == assembly


PLANS = {
    "hopper": (matmul, {"target": "sm_90a", "tile": (128, 128, 32), "warps": (8, 1)}),
    "ampere": (matmul, {"target": "sm_80", "tile": (64, 64, 32), "warps": (2, 2)}),
    "attention": (attention, {"target": "sm_90a", "tile": (64, 64), "warps": (4, 1)}),
    "norm": (rms_norm, {"target": "sm_80", "tile": (16,), "warps": (4, 1)}),
}


@cache
def inferred(plan):
    call, options = PLANS[plan]
    fixed = {"stages": 2, "cluster": (1, 1, 1), "compute_units": 2}
    return printed(call().ir(), **options, **fixed, until="inferred")


@cache
def unedited(plan):
    return lowtools.compile(inferred(plan)).assembly


def edited(plan, edits):
    """`edits` maps regular expressions to what replaces each of their matches."""
    ir = inferred(plan)
    for old, new in edits.items():
        ir, count = re.subn(old, new, ir)
        assert count, old
    return ir


LOAD_X = r"(?<=tile.load %x\[%m, %k\] )\{.*\}"
STORE = r"(?<=%out\[%m, %n\] )\{.*\}"
LHS = r"(?<=m x k x bf16, )shared"
REGISTERS = r"registers = \[.*?\]"

# Each has an instruction that the edit brings (+) or takes away (-), where one shows it.
EDITS = {
    "mma_atom": ("hopper", {"wgmma": "mma_sync"}, "+mma.sync"),
    "one_of_two_mma_atoms": ("attention", {r"(%acc_\d = .*)wgmma": r"\1mma_sync"}, "+mma.sync"),
    "copy_atom": ("hopper", {LOAD_X: '{atom = "cp_async"}'}, "+cp.async.cg"),
    "no_copy_atom": ("ampere", {"cp_async": "registers"}, "-cp.async"),
    "store_atom": ("hopper", {STORE: '{atom = "registers"}'}, "+st.global"),
    "operand_in_registers": ("hopper", {LOAD_X: "", LHS: "lhs"}, "+ld.global"),
    "operand_by_way_of_registers": ("hopper", {LOAD_X: "", LHS: "acc"}, "+ld.global"),
    "operand_in_shared_memory": ("attention", {"bf16, lhs": "bf16, shared"}, ""),
    "transposed": ("ampere", {"acc>": "acc, transposed>", "stages =": "swap = true, stages ="}, ""),
    "lanes_down_columns": ("norm", {"coalesced<m x 200>": "coalesced<200 x m>, transposed"}, ""),
    "sum_in_each_trip": ("attention", {"shares": "acc"}, ""),
    "slots": ("hopper", {"(loader.*slots = )2": r"\g<1>3", "stages = 2": "stages = 3"}, ""),
    "slots_of_one_operand": ("ampere", {'"x", slots = 2': '"x", slots = 3'}, ""),
    "slots_of_a_store": ("hopper", {r'"results", slots = \d': '"results", slots = 1'}, ""),
    "ring": ("hopper", {'("x", .*)operands': r"\1own"}, ""),
    "registers": ("hopper", {REGISTERS: "registers = [40, 200]"}, "+inc.sync.aligned.u32 200"),
}


# Each of these changes the same attribute as another edit, which is quicker.
FURTHER_EDITS = ("one_of_two_mma_atoms", "operand_by_way_of_registers", "slots_of_a_store")


@pytest.mark.parametrize("name", [slow(x) if x in FURTHER_EDITS else x for x in EDITS])
@pytest.mark.every_other
def test_an_edit_changes_the_kernel_and_keeps_it_right(name):
    plan, edits, change = EDITS[name]
    kernel = lowtools.compile(edited(plan, edits))
    assert kernel.assembly != unedited(plan)
    if change:
        assert (change[1:] in kernel.assembly) == (change[0] == "+")
        assert (change[1:] in unedited(plan)) == (change[0] == "-")
    call, _ = PLANS[plan]
    call().check(lambda _, *arguments, **constants: kernel.simulate(*arguments))


def test_a_buffer_takes_the_name_that_it_is_given():
    logical = printed(edited("hopper", {'buffer = "x"': 'buffer = "left"'}), until="logical")
    assert "sched.buffer @left" in logical and "sched.buffer @x" not in logical


# Each has what the line of the error holds, and what the error says.
REFUSALS = [
    ("hopper", {"wgmma": "fma"}, "tile.dot", "multiplies bf16 by no atom fma; choose from"),
    ("ampere", {LOAD_X: '{atom = "tma"}'}, "load %x", "by cp_async or registers, not by tma"),
    ("hopper", {'"tma"(?=, buffer = "w")': '"cp_async"'}, "load %w", "drop `role` and `ring`"),
    ("hopper", {"warp_specialized": "multistage", "wgmma": "mma_sync"}, "load %x", "tma needs"),
    ("hopper", {LHS: "lhs"}, "load %x", "tma loads only a tile whose layout is `shared`"),
    ("hopper", {LHS: "shared, transposed"}, "load %x", "a product needs this tile as `shared`"),
    ("hopper", {"acc>": "coalesced<m x n>>"}, "tile.dot", "a product gives an `acc`"),
    ("hopper", {"acc>": "shares>"}, "tile.full", "holds one f32 for each row"),
    ("attention", {"(%decay = .*)acc>": r"\1shares>"}, "%decay", "nor linear in such sums"),
    ("attention", {"(x n x bf16, )acc": r"\1shared"}, "tile.map", "only a product reads that"),
    ("norm", {"coalesced<m x 200>": "coalesced<m x 8>"}, "load %x", "axis 200 in place of 8"),
    ("norm", {r"(m x 1 x f32, \w+<m x )200": r"\1q"}, "tile.reduce", "no loop has the span q"),
    ("hopper", {'buffer = "x"': 'buffer = "w"'}, "load %w", "another tile has the buffer w"),
    ("hopper", {'"wgmma"': '"wgmma", buffer = "b"'}, "tile.dot", "fills no buffer"),
    ("ampere", {'"registers"': '"registers", slots = 2'}, "tile.store", "fills no buffer"),
    ("ampere", {'"x", slots = 2': '"x", slots = 0'}, "load %x", "slots = 0 must be positive"),
    ("ampere", {'"x", slots = 2': '"x", slots = -1'}, "load %x", "slots = -1 must be positive"),
    ("hopper", {"slots = 2": "slots = 20"}, "tile.grid", "lower their `slots` or shrink the tile"),
    ("hopper", {'("x", .*slots = )2': r"\g<1>3"}, "load %x", "need equal slots, not 3 and 2"),
    ("ampere", {'buffer = "x"': 'buffer = "x", ring = "r"'}, "load %x", "only a bulk copy has"),
    ("hopper", {'role = "loader", ': ""}, "load %x", "only the loader fills a ring"),
    ("attention", {"v_ring": "k_ring"}, "load %k", "before the first use of any"),
    ("hopper", {REGISTERS: "registers = [40, 240]"}, "tile.grid", "the block starts with 504"),
    ("hopper", {REGISTERS: "registers = [40, 64]"}, "tile.grid", "needs about 96 registers"),
    ("hopper", {REGISTERS: "registers = [41, 200]"}, "tile.grid", "no multiple of 8"),
    ("hopper", {REGISTERS: "registers = [-8, 200]"}, "tile.grid", "must not be negative"),
    ("ampere", {REGISTERS: "registers = [40, 232]"}, "tile.grid", "has no loader"),
]


@pytest.mark.parametrize("plan, edits, line, message", REFUSALS, ids=[x[-1] for x in REFUSALS])
def test_an_edit_that_cannot_count_is_refused_where_it_stands(plan, edits, line, message):
    ir = edited(plan, edits)
    with pytest.raises(Error, match=re.escape(message)) as caught:
        lowtools.compile(ir)
    assert line in ir.splitlines()[caught.value.position.line - 1]


@pytest.mark.parametrize(
    "edits, message",
    [
        ({"stages = 2": "stages = 3"}, "`slots` overrule stages = 3"),
        ({"stages =": "swap = true, stages ="}, "layouts overrule swap = true"),
    ],
)
def test_an_edit_of_the_plan_that_the_ops_overrule_is_warned_of(edits, message):
    with pytest.warns(SourceWarning, match=message):
        assert lowtools.compile(edited("hopper", edits)).assembly == unedited("hopper")


@pytest.mark.slow
def test_a_slow_first_product_does_not_await_keys_that_the_loader_cannot_reach():
    ir = printed(causal_attention().ir(), **PLANS["attention"][1], until="inferred")
    kernel = lowtools.compile(ir.replace('atom = "wgmma"', 'atom = "mma_sync"', 1))
    assert "mma.sync" in kernel.assembly and "wgmma" in kernel.assembly


@pytest.mark.parametrize("streaming", [False, True])
def test_only_a_chain_that_streams_holds_back_the_next_launch(streaming):
    kernel = lowtools.compile(attention().ir(), **PLANS["attention"][1], streaming=streaming)
    assert "griddepcontrol.wait" in kernel.assembly
    assert ("launch_dependents" in kernel.assembly) != streaming
