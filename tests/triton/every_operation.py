"""Writes launches of small kernels that between them use every operation that Triton's language can emit.

    python tests/triton/every_operation.py FOLDER

FOLDER gets launches.jsonl and ir/, from the Triton that is installed. It needs the module `tilecast`, and no GPU. A
kernel is left out where that version of the language lacks it, and any other failure ends the script.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import cuda, libdevice

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from tensors import Tensor

from tilecast._launches import LaunchFolder
from tilecast.triton._calls import Call
from tilecast.triton._candidates import prepare

VERSION = tuple(int(part) for part in triton.__version__.split(".")[:2])
PROGRAMS, N = 256, 256 * 128
LAUNCHES = []


def launch(*args, since=(3, 2), until=(99, 0), targets=(90,), grid=(PROGRAMS,), **meta):
    def add(function):
        if since <= VERSION <= until:
            LAUNCHES.extend((Call(triton.jit(function), grid, args, meta), target) for target in targets)

    return add


def vector(dtype="float32"):
    return Tensor(dtype, N)


def matrix(dtype="float16"):
    return Tensor(dtype, 1024, 1024)


def descriptor(*block, dtype="float16"):
    if VERSION < (3, 4):
        return None
    from triton.tools.tensor_descriptor import TensorDescriptor

    return TensorDescriptor.from_tensor(matrix(dtype), list(block))


@triton.jit
def places():
    return tl.program_id(0) * 128 + tl.arange(0, 128)


@triton.jit
def tile(rows: tl.constexpr, columns: tl.constexpr):
    return (tl.program_id(0) % 8 * rows + tl.arange(0, rows))[:, None] * 1024 + tl.arange(0, columns)[None, :]


@launch(vector("int32"), vector("int32"), 7)
def signed_integers(x, out, n):
    a = tl.load(x + places())
    b = ((a + n) * (a - 3) // n % 5 << 2) >> n
    b = (tl.maximum(a, b) & tl.minimum(a, n)) | (tl.abs(b) ^ ~a)
    order = (a < b) | (a <= n) & (b > n) | (b >= 9) & (a == n) | (b != 4)
    tl.store(out + places(), tl.where(order, -b, a.to(tl.int8).to(tl.int32)) + (a.to(tl.int64) * a >> 32).to(tl.int32))


@launch(vector("uint32"), vector("uint32"), 7)
def unsigned_integers(x, out, count):
    a, n = tl.load(x + places()), count.to(tl.uint32)
    b = tl.umulhi(a // n, a % n) >> n
    order = (a < b) | (a <= n) & (b > n) | (b >= a + n)
    wide = (tl.maximum(a, b).to(tl.uint64) * tl.minimum(a, n) >> 7).to(tl.uint32)
    tl.store(out + places(), wide + order.to(tl.uint32) + (a.to(tl.float32) * 0.5).to(tl.uint32))


@launch(vector(), vector(), 0.5)
def floats(x, out, scale):
    a = tl.load(x + places())
    b = tl.fma(-a, scale, a / scale - a % scale) + tl.fdiv(a, a + 1) + tl.div_rn(a, a + 2) + tl.sqrt_rn(a)
    b += tl.maximum(a, b) * tl.minimum(a, b) + tl.clamp(b, -1.0, scale) + tl.clamp(a, 0.0, 1.0, tl.PropagateNan.ALL)
    b += tl.maximum(a, b, tl.PropagateNan.ALL) + tl.minimum(a, b, tl.PropagateNan.ALL)
    order = (a < b) | (a <= scale) & (b > scale) | (b >= 2.0) & (a == b) | (a != a)
    tl.store(out + places(), tl.where(order, b, float("-inf")))


@launch(vector(), since=(3, 9))
def approximate_division(x):
    tl.store(x + places(), tl.fdiv(1.0, tl.load(x + places()), approx=True))


@launch(vector(), vector())
def functions(x, out):
    a = tl.load(x + places())
    b = tl.exp(a) + tl.exp2(a) + tl.log(a) + tl.log2(a) + tl.sin(a) + tl.cos(a) + tl.erf(a) + tl.sigmoid(a)
    b += tl.sqrt(a) + tl.rsqrt(a) + tl.abs(a) + tl.floor(a) + tl.ceil(a)
    b += libdevice.tanh(a) + libdevice.pow(a, b) + libdevice.fast_expf(a) + libdevice.popc(a.to(tl.int32))
    tl.store(out + places(), b + libdevice.log1p(a.to(tl.float64)).to(tl.float32))


@launch(vector("bfloat16"), vector("float8_e4m3fn"), vector("float8_e5m2"), vector("float16"), vector("bool"), True)
def conversions(x, e4m3, e5m2, out, flags, wanted):
    a = tl.load(x + places()).to(tl.float32) + tl.load(e5m2 + places()).to(tl.float32)
    tl.store(e4m3 + places(), a.to(tl.float8e4nv))
    bits = a.to(tl.int32, bitcast=True) + a.to(tl.int32)
    tl.store(out + places(), a.to(tl.float16, fp_downcast_rounding="rtz") + bits.to(tl.float16), mask=wanted)
    tl.store(flags + places(), tl.load(flags + places()) & (a > 0))


@launch(vector(), vector(), N - 5)
def cache_hints(x, out, n):
    at = tl.max_contiguous(tl.multiple_of(places(), 128), 128)
    same = tl.max_constancy(at // 32, 32)
    a = tl.load(x + at, mask=at < n, other=1.0, cache_modifier=".ca") + tl.load(x + same, cache_modifier=".cg")
    a += tl.load(x + at + 1, mask=at < n, eviction_policy="evict_first") + tl.load(x, eviction_policy="evict_last")
    a += tl.load(x + 1, volatile=True) + tl.load(x + 2, cache_modifier=".cv")
    tl.store(out + at, a, cache_modifier=".cs")
    tl.store(x + at, a, mask=at < n, cache_modifier=".wt")
    tl.store(out, 0.0, eviction_policy="evict_last")


@launch(Tensor("int64", 2, values=[1 << 40, 1 << 41]), vector())
def addresses(table, out):
    x = tl.load(table + tl.program_id(0) % 2).to(tl.pointer_type(tl.float32))
    each = ((out + places()).to(tl.int64) + 0x0).to(tl.pointer_type(tl.float32))
    low = tl.load(out.to(tl.pointer_type(tl.int16)) + places())
    tl.store(each, tl.load(tl.where(low > 0, x, out) + places()) + (out.to(tl.int64) % 256).to(tl.float32))


@launch(matrix("float32"), matrix("float32"))
def shapes(x, out):
    a = tl.load(x + tile(32, 64))
    even, odd = tl.split(tl.reshape(a, (32, 32, 2)))
    b = tl.reshape(tl.permute(tl.join(tl.trans(even), odd), (0, 2, 1)), (32, 64))
    row = tl.load(x + tl.arange(0, 32))
    b += tl.broadcast_to(tl.cat(row, row * 2, can_reorder=True)[None, :], (32, 64))
    tl.store(out + tile(32, 64), b + tl.reshape(tl.ravel(a) * 2, (32, 64), can_reorder=True))


@launch(vector(), vector(), since=(3, 6))
def one_element(x, out):
    tl.store(out + tl.program_id(0), tl.load(x + tl.program_id(0) + tl.arange(0, 1)).item())


@triton.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@launch(matrix("float32"), matrix("float32"))
def reductions_and_scans(x, out):
    a = tl.load(x + tile(32, 64))
    b = tl.sum(a, 0)[None, :] + tl.max(a, 1, keep_dims=True) + tl.min(a) + tl.argmax(a, 1)[:, None]
    b += tl.xor_sum(a.to(tl.int32), 1)[:, None] + tl.cumsum(a, 1) + tl.cumprod(a, 0, reverse=True)
    _, state = tl.associative_scan((a, b), 1, compose)
    tl.store(out + tile(32, 64), state)


@launch(vector("int32"), vector("int32"))
def sorting(x, out):
    at = tl.program_id(0) * 8 + tl.arange(0, 8)
    tl.store(out + at, tl.flip(tl.sort(tl.load(x + at)), 0))


@launch(vector("int32"), vector("int32"))
def histogram(x, out):
    tl.store(out + tl.program_id(0) * 32 + tl.arange(0, 32), tl.histogram(tl.load(x + places()), 32))


@launch(vector("int32"), vector("int32"), since=(3, 4))
def gather(x, out):
    a = tl.load(x + places())
    tl.store(out + places(), tl.gather(a, a % 128, 0) + tl.histogram(a, 128, mask=a > 0))


@triton.jit
def branching(a, b):
    if a > b:
        return a - b, a
    return b, tl.exp(a)


@launch(vector(), vector(), since=(3, 6))
def mapping(x, out):
    first, second = tl.map_elementwise(branching, tl.load(x + places()), tl.load(out + places()))
    tl.store(out + places(), first + second)


@launch(vector("float16"), vector("float16"), vector("int64"))
def assembly(x, out, clock):
    a = tl.load(x + places())
    b = tl.inline_asm_elementwise("tanh.approx.f16x2 $0, $1;", "=r,r", [a], tl.float16, is_pure=True, pack=2)
    low, high = tl.inline_asm_elementwise(
        "{\n mov.b32 {$0, $1}, $2;\n}", "=h,=h,r", [a.to(tl.float32)], (tl.float16, tl.float16), is_pure=True, pack=1
    )
    tl.store(out + places(), b + low * high)
    tl.store(clock + cuda.smid(), cuda.globaltimer() + cuda.num_threads())


@launch(vector(), 1234)
def random_numbers(out, seed):
    tl.store(out + places(), tl.rand(seed, places(), n_rounds=2))


@launch(vector("int32"), vector("uint32"), vector(), vector("float16"), N - 5)
def atomics(signed, unsigned, single, half, n):
    at = places()
    a = tl.atomic_add(signed + at, 1, mask=at < n) + tl.atomic_max(signed + at % 7, at, sem="relaxed")
    a += tl.atomic_min(signed, 3, sem="acquire", scope="cta") + tl.atomic_xchg(
        signed + at, a, sem="release", scope="sys"
    )
    a += tl.atomic_and(signed + at, a) + tl.atomic_or(signed + at, a) + tl.atomic_xor(signed + at, a)
    tl.atomic_cas(signed + at, a, a + 1)
    tl.atomic_max(unsigned + at, a.to(tl.uint32))
    tl.atomic_min(unsigned + at, a.to(tl.uint32))
    tl.atomic_max(single + at, tl.atomic_add(single + at, 1.0))
    tl.atomic_add(half + at, a.to(tl.float16), sem="relaxed")


@launch(Tensor("int32", 16, values=[0] * 16), vector())
def spin_lock(locks, total):
    lock = locks + tl.program_id(0) % 16
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    at = tl.program_id(0) % 16 * 128 + tl.arange(0, 128)
    tl.store(total + at, tl.load(total + at) + 1)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@launch(vector("int32"), vector(), since=(3, 9))
def flags(flag, x):
    seen = tl.atomic_poll(flag, 0) & tl.atomic_poll(flag + places(), 0, sem="relaxed", timeout_ns=1000)
    tl.atomic_store(flag + places(), tl.atomic_load(flag + places(), mask=seen) + tl.atomic_load(flag), sem="release")
    tl.store(x + places(), tl.expect_zero(tl.load(x + places()), seen))


@launch(vector(), vector(), since=(3, 6), launch_pdl=True)
def dependent_launch(x, out):
    cuda.gdc_wait()
    a = tl.load(x + places())
    cuda.gdc_launch_dependents()
    tl.store(out + places(), a)


@launch(vector(), N, debug=True)
def checks(x, n):
    tl.assume(n > 0)
    a = tl.load(x + places())
    tl.device_assert(places() < n, 'past the "end" (of x) {n}')
    if tl.program_id(0) == n:
        tl.device_print("a, loc(n): ", a, n)
        tl.device_print("bits", a.to(tl.uint32), hex=True)
        tl.device_print("reached")


@launch(Tensor("int32", 64, values=list(range(0, 128, 2))), vector(), 60, grid=(64, 2, 2))
def branches_and_loops(lengths, x, n):
    program = tl.program_id(0)
    if program >= n:
        return
    total, step = tl.zeros((128,), tl.float32), tl.load(lengths + program)
    while step > 0:
        if step % 2 == 0:
            total += tl.load(x + step * 128 + tl.arange(0, 128))
        elif tl.program_id(1) == 0 and tl.program_id(2) < tl.num_programs(2) - 1:
            total *= 2
        step //= 2
    for outer in range(n, 0, -20):
        for inner in range(program.to(tl.int64), outer, tl.num_programs(1)):
            total += inner
    for unrolled in tl.range(0, n, num_stages=2, loop_unroll_factor=2):
        total += tl.load(x + unrolled * 128 + tl.arange(0, 128))
    if program == 3:
        tl.store(x, 0.0)
        return
    tl.store(x + places(), total if n > 5 else -total)


@triton.jit(noinline=True)
def kept_apart(x, at):
    return tl.load(x + at) * 2, at + 1


@triton.jit
def leaves_early(x, at):
    if at % 3 == 0:
        return 0.0
    return tl.load(x + at)


@launch(vector(), 4)
def calls(x, n):
    value, at = kept_apart(x, tl.program_id(0))
    value += leaves_early(x, at)
    for step in range(n):
        value += leaves_early(x, at + step)
    tl.store(x + at, value)


@launch((vector(), (vector(), None)), (N, 1, 3), None, 1, since=(3, 4))
def tuples(arrays, sizes, nothing, one):
    at = places() * sizes[1] * one
    tl.store(arrays[1][0] + at, tl.load(arrays[0] + at) * sizes[2], mask=at < sizes[0])


def dot(a, b, out, k, precision: tl.constexpr):
    total = tl.zeros((64, 64), out.dtype.element_ty)
    for step in range(0, k, 64):
        left, right = tl.load(a + tile(64, 64) + step), tl.load(b + tile(64, 64) + step)
        total = tl.dot(left, tl.trans(right), total, input_precision=precision, out_dtype=out.dtype.element_ty)
    tl.store(out + tile(64, 64), total)


for operands, sums, precision in [
    ("float16", "float32", None),
    ("float16", "float16", None),
    ("float8_e4m3fn", "float32", None),
    ("int8", "int32", None),
    *(("float32", "float32", precision) for precision in ("tf32", "tf32x3", "ieee")),
]:
    launch(matrix(operands), matrix(operands), matrix(sums), 1024, precision)(dot)
launch(matrix("float32"), matrix("float32"), matrix("float32"), 1024, "bf16x3", since=(3, 6))(dot)
launch(matrix("float64"), matrix("float64"), matrix("float64"), 1024, "ieee", since=(3, 6))(dot)


@launch(matrix(), matrix("float32"))
def batched_dot(x, out):
    at = tl.reshape(tile(64, 32), (2, 32, 32))
    tl.store(out + at, tl.dot(tl.load(x + at), tl.load(x + at + 32)))


@launch(matrix("uint8"), matrix("uint8"), matrix("uint8"), matrix("float32"), targets=(90, 100))
def scaled_dot(a, scales, b, out):
    left, right = tl.load(a + tile(128, 64)), tl.load(b + tile(128, 128))
    tl.store(out + tile(128, 128), tl.dot_scaled(left, tl.load(scales + tile(128, 4)), "e2m1", right, None, "e4m3"))


@launch(matrix(), matrix(), 1000, until=(3, 6))
def block_pointers(x, out, n):
    source = tl.make_block_ptr(x, (n, n), (1024, 1), (tl.program_id(0) % 32 * 32, 0), (32, 64), (1, 0))
    target = tl.make_block_ptr(out, (n, n), (1024, 1), (tl.program_id(0) % 32 * 32, 0), (32, 64), (1, 0))
    for _ in range(0, n, 64):
        tl.store(target, tl.load(source, boundary_check=(0, 1), padding_option="nan"), boundary_check=(0, 1))
        source, target = tl.advance(source, (0, 64)), tl.advance(target, (0, 64))


@launch(descriptor(64, 64), descriptor(64, 64), descriptor(64, 64), 1024, since=(3, 4), targets=(90, 80))
def host_descriptors(a, b, out, k):
    row, column = tl.program_id(0) // 16 * 64, tl.program_id(0) % 16 * 64
    total = tl.zeros((64, 64), tl.float32)
    for step in range(0, k, 64):
        total = tl.dot(a.load([row, step]), b.load([column, step]).T, total)
    out.store([row, column], total.to(tl.float16))


@launch(matrix("int32"), matrix("int32"), 1024, since=(3, 4))
def device_descriptors(x, out, n):
    source = tl.make_tensor_descriptor(x, [n, n], [n, 1], [32, 32])
    target = tl.make_tensor_descriptor(out, [n, n], [n, 1], [32, 32])
    at = [tl.program_id(0) // 16 * 32, tl.program_id(0) % 16 * 32]
    a = source.load(at)
    target.atomic_add(at, a)
    target.atomic_min(at, a)
    target.atomic_max(at, a)
    target.atomic_and(at, a)
    target.atomic_or(at, a)
    target.atomic_xor(at, a)


@launch(descriptor(1, 64), descriptor(1, 64), vector("int32"), since=(3, 4), targets=(100, 80))
def descriptor_rows(x, out, rows):
    at = tl.load(rows + tl.program_id(0) * 32 + tl.arange(0, 32))
    out.scatter(x.gather(at, 0), at, 64)


@launch(matrix(), Tensor("uint8", PROGRAMS, 128), 1024, until=(3, 2))
def experimental_descriptors(x, scratch, n):
    made = scratch + tl.program_id(0) * 128
    cuda.experimental_device_tensormap_create2d(made, x, [64, 64], [n, n], tl.float16)
    cuda.experimental_tensormap_fenceproxy_acquire(made)
    at = [tl.program_id(0) // 16 * 64, tl.program_id(0) % 16 * 64]
    tl._experimental_descriptor_store(made, tl._experimental_descriptor_load(made, at, [64, 64], tl.float16) * 2, at)


@launch(descriptor(128, 64), descriptor(128, 128), 1024, since=(3, 4), targets=(90, 100), grid=(32,))
def loop_attributes(x, out, k):
    for each in tl.range(tl.program_id(0), 64, tl.num_programs(0), flatten=True, warp_specialize=True):
        total = tl.zeros((128, 128), tl.float32)
        for step in tl.range(0, k, 64, disallow_acc_multi_buffer=True):
            total = tl.dot(x.load([each // 8 * 128, step]), x.load([each % 8 * 128, step]).T, total)
        out.store([each // 8 * 128, each % 8 * 128], total.to(tl.float16))


@launch(vector(), 8, since=(3, 6), num_ctas=2, maxnreg=64)
def loops_without_hoisting(x, n):
    total = tl.zeros((128,), tl.float32)
    for _ in tl.range(n, disable_licm=True):
        total += tl.load(x + places())
    while tl.condition(n > 0, disable_licm=True):
        total *= tl.load(x + places())
        n -= 1
    tl.store(x + places(), total)


def main(folder):
    (folder / "ir").mkdir(parents=True, exist_ok=True)
    lines, names = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for call, capability in LAUNCHES:
            [made] = prepare(call, [{}], GPUTarget("cuda", capability, 32), LaunchFolder(Path(scratch)), compile=False)
            if made.error:
                sys.exit(f"{call.kernel.__name__} for sm_{capability}: {made.error}")
            names.append(made.launch["label"] + ("" if capability == 90 else f"_sm{capability}"))
            name = names[-1] + (f"_{names.count(names[-1])}" if names.count(names[-1]) > 1 else "")
            text = Path(scratch, made.launch["ir"]).read_text()
            (folder / f"ir/{name}.ttir").write_text(re.sub(r'"/[^"]*/([^"/]*)"', r'"\1"', text))
            lines.append(made.launch | {"label": name, "ir": f"ir/{name}.ttir"})
    (folder / "launches.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    print(f"{len(lines)} launches from Triton {triton.__version__}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
