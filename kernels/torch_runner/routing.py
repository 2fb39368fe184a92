"""How many tokens each expert of a layer gets. Nothing here needs a GPU."""

import math
import random
import statistics

DRAWS = 16


def _skewed_counts(tokens: int, experts: int, top_k: int, skew: float, source: random.Random) -> list[int]:
    """Each expert's share has the density x^-skew. docs/model.md gives the whole rule."""
    rows = tokens * top_k
    low, high = (1.0, max(0.8 * tokens, 1.0)) if rows > experts else (0.01, 2.0)
    power = 1 - skew or 1e-6
    shares = [(low**power + source.random() * (high**power - low**power)) ** (1 / power) for _ in range(experts)]
    scale = rows / sum(shares)
    counts = [min(round(share * scale), tokens) for share in shares]
    # Tokens that are left over go to the least loaded experts, and those too many come from the most loaded.
    order = sorted(range(experts), key=lambda expert: shares[expert])
    while missing := rows - sum(counts):
        change = 1 if missing > 0 else -1
        for expert in [each for each in order if 0 <= counts[each] + change <= tokens][::change][: abs(missing)]:
            counts[expert] += change
    return counts


def typical_counts(tokens: int, experts: int, top_k: int, skew: float, tile_m: int) -> list[int]:
    """Of several draws, the one whose experts and tiles are nearest their means."""
    if skew == 0:
        each, more = divmod(tokens * top_k, experts)
        return [each + (expert < more) for expert in range(experts)]
    source = random.Random(0)
    draws = [_skewed_counts(tokens, experts, top_k, skew, source) for _ in range(DRAWS)]
    figures = [[sum(math.ceil(count / unit) for count in counts) for counts in draws] for unit in (tokens, tile_m)]
    distances = [sum(abs(figure[draw] / statistics.mean(figure) - 1) for figure in figures) for draw in range(DRAWS)]
    return draws[distances.index(min(distances))]
