"""The kernel that docs/launches.md takes from slow to fast: exp(-|x - y|²) for each pair of rows of x and y.

`python examples/rbf.py FOLDER` writes the launches of that page. It needs Triton and PyTorch, and no GPU.
"""

import sys
from pathlib import Path

import torch
import triton
import triton.language as tl

import tilecast.triton

POINTS = 8192


@triton.jit
def rbf(
    x: tl.tensor,
    y: tl.tensor,
    x_squares: tl.tensor,
    y_squares: tl.tensor,
    out: tl.tensor,
    points: int,
    features: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    products = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, features, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        left = tl.load(x + row[:, None] * features + depth[None, :], mask=depth[None, :] < features, other=0)
        right = tl.load(y + column[None, :] * features + depth[:, None], mask=depth[:, None] < features, other=0)
        products = tl.dot(left, right, products)
    distances = tl.load(x_squares + row)[:, None] + tl.load(y_squares + column)[None, :] - 2 * products
    tl.store(out + row[:, None] * points + column[None, :], tl.exp(-distances).to(tl.float16))


def grid(meta: dict[str, int]) -> tuple[int, int]:
    return POINTS // meta["ROWS"], POINTS // meta["COLUMNS"]


def arguments(features: int) -> list[object]:
    x, y = (torch.empty(POINTS, features, dtype=torch.float16, device="meta") for _ in range(2))
    x_squares, y_squares = (torch.empty(POINTS, device="meta") for _ in range(2))
    out = torch.empty(POINTS, POINTS, dtype=torch.float16, device="meta")
    return [x, y, x_squares, y_squares, out, POINTS, features]


def main(folder: Path) -> None:
    draft = {"ROWS": 128, "COLUMNS": 128, "DEPTH": 32, "num_warps": 4, "num_stages": 1}
    tilecast.triton.export(folder / "draft", rbf, [draft], grid, *arguments(features=1000))
    tiles = [(128, 128, 32), (64, 64, 64), (128, 128, 64), (128, 256, 64)]
    configs = [draft | {"ROWS": rows, "COLUMNS": columns, "DEPTH": depth} for rows, columns, depth in tiles]
    tilecast.triton.export(folder / "padded", rbf, configs, grid, *arguments(features=1008))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
