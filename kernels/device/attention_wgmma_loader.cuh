// The shared memory of the wgmma attention kernel, and the thread that picks its tiles and fills it.
#pragma once

#include "attention_wgmma_arguments.cuh"
#include "hopper.cuh"

using Arguments = tilecast::WgmmaAttentionArguments;

constexpr DType type = DType{TYPE};
constexpr int size = bytes_of(type);
constexpr bool values_transposed = type == DType::fp8;
constexpr int group_rows = 64, tile_m = GROUPS * group_rows, query_slots = 2;

/// A matrix in shared memory. TMA swizzles rows of 128 or 64 bytes, so longer ones are cut into panels.
template <int Rows, int RowBytes>
struct Panels {
  static constexpr int rows = Rows, width = RowBytes % 128 == 0 ? 128 : 64, count = RowBytes / width;
  static constexpr int panel_bytes = Rows * width, bytes = Rows * RowBytes;
};
using Queries = Panels<group_rows, HEAD_DIM * size>;
using Outputs = Panels<group_rows, HEAD_DIM * 2>;  // take the place of the same group's queries
using Keys = Panels<TILE_N, HEAD_DIM * size>;
using Values = Panels<values_transposed ? HEAD_DIM : TILE_N, (values_transposed ? TILE_N : HEAD_DIM) * size>;

struct alignas(16) Tile {
  int row, slab;
  int first_key, end_key;  ///< at least one step apart, except in the empty tile that tells a block to end
};

namespace layout {
DEVICE u32 queries(u32 slot, u32 group) { return swizzle_aligned_base() + (slot * GROUPS + group) * Outputs::bytes; }
DEVICE u32 keys(u32 stage) { return queries(query_slots, 0) + stage * Keys::bytes; }
DEVICE u32 values(u32 stage) { return keys(STAGES + stage); }
DEVICE Tile& tile(u32 slot) { return static_cast<Tile*>(__cvta_shared_to_generic(values(STAGES)))[slot]; }
DEVICE u32 ticket(u32 slot) { return values(STAGES) + query_slots * sizeof(Tile) + 4 * slot; }
DEVICE Mbarrier ticket_full() { return {ticket(query_slots)}; }
DEVICE Mbarrier query_full() { return ticket_full()[query_slots]; }
DEVICE Mbarrier query_empty() { return query_full()[query_slots]; }
DEVICE Mbarrier key_full() { return query_empty()[query_slots]; }
DEVICE Mbarrier key_empty() { return key_full()[STAGES]; }
DEVICE Mbarrier value_full() { return key_empty()[STAGES]; }
DEVICE Mbarrier value_empty() { return value_full()[STAGES]; }
}  // namespace layout

/// Every computing thread frees a slot of queries. A stage is freed by each computing warp of the whole cluster.
DEVICE void init_barriers() {
  constexpr int warps = 4 * GROUPS;
  for (int slot = 0; slot < query_slots; ++slot) {
    layout::ticket_full()[slot].init(1);
    layout::query_full()[slot].init(1);
    layout::query_empty()[slot].init(32 * warps);
  }
  for (int stage = 0; stage < STAGES; ++stage) {
    layout::key_full()[stage].init(1);
    layout::value_full()[stage].init(1);
    layout::key_empty()[stage].init(warps * CLUSTER);
    layout::value_empty()[stage].init(warps * CLUSTER);
  }
  publish_mbarriers();
}

/// Issues the loads in the order in which the steps need them: a step's keys, then the values of the step before. The
/// stream runs on from one tile into the next.
class Loader {
 public:
  DEVICE bool done() const { return done_; }

  /// Whether `issue_step` would wait for a slot whose tile is not among the first `tiles_stored`.
  DEVICE bool waits_for_store(u32 tiles_stored) const {
    return key_ >= end_key_ && tiles_ >= tiles_stored + query_slots;
  }

  DEVICE void issue_step(const Arguments& attention) {
    const int last_key = key_ - TILE_N, last_head = kv_head_;
    const bool first = tiles_ == 0;
    if (key_ >= end_key_) begin_tile(attention);
    if (!done_) {
      layout::key_empty()[ring_.stage].wait(ring_.parity ^ 1);
      fill<Keys>(layout::keys(ring_.stage), attention.k, {0, key_, kv_head_}, layout::key_full()[ring_.stage]);
    }
    if (!first) {
      const Ring<STAGES> last = before(ring_);
      layout::value_empty()[last.stage].wait(last.parity ^ 1);
      const Corner at = values_transposed ? Corner{last_key, 0, last_head} : Corner{0, last_key, last_head};
      fill<Values>(layout::values(last.stage), attention.v, at, layout::value_full()[last.stage]);
    }
    ring_.advance();
    key_ += TILE_N;
  }

  static DEVICE Ring<STAGES> before(Ring<STAGES> ring) {
    return ring.stage == 0 ? Ring<STAGES>{STAGES - 1, ring.parity ^ 1} : Ring<STAGES>{ring.stage - 1, ring.parity};
  }

 private:
  /// Each block of a cluster loads its share of the rows for all of them.
  template <class Matrix>
  static DEVICE void fill(u32 target, const TensorMap& map, Corner at, Mbarrier full) {
    full.arrive_expecting(Matrix::bytes);
    const int row = CLUSTER == 1 ? 0 : cluster_rank() * (Matrix::rows / CLUSTER);
#pragma unroll
    for (int panel = 0; panel < Matrix::count; ++panel) {
      const u32 part = target + panel * Matrix::panel_bytes + row * Matrix::width;
      const Corner corner{at.x + panel * Matrix::width / size, at.y + row, at.z};
      if constexpr (CLUSTER == 1) {
        tma_load(part, map, corner, full);
      } else {
        tma_multicast(part, map, corner, full, (1 << CLUSTER) - 1);
      }
    }
  }

  /// A cluster's first span is its own number. Its first block draws the later ones, and posts them to the other.
  DEVICE u32 next_span(const Arguments& attention) const {
    const u32 clusters = gridDim.x / CLUSTER;
    if (tiles_ == 0) return blockIdx.x / CLUSTER;
    if (clusters == attention.all_spans) return clusters;
    const u32 posted = tiles_ - 1, mailbox = layout::ticket(posted % query_slots);
    const Mbarrier full = layout::ticket_full()[posted % query_slots];
    if (CLUSTER > 1 && cluster_rank() > 0) {
      full.arrive_expecting(sizeof(u32));
      full.wait(posted / query_slots % 2);
      return *static_cast<u32*>(__cvta_shared_to_generic(mailbox));
    }
    const u32 span = clusters + atomicInc(attention.tickets, attention.all_spans - 1);  // one draw after every span
    if constexpr (CLUSTER > 1) {
      asm volatile(
          "{ .reg .b32 word, full; mapa.shared::cluster.u32 word, %0, 1; mapa.shared::cluster.u32 full, %1, 1;"
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [word], %2, [full]; }" ::"r"(mailbox),
          "r"(full.address), "r"(span)
          : "memory");
    }
    return span;
  }

  /// The slabs of a section run fastest. Spans run backwards, so that under a causal mask the longest start first.
  static DEVICE Tile locate(const Arguments& attention, u32 span) {
    constexpr int span_rows = CLUSTER * tile_m;
    const tilecast::AttentionMask& mask = attention.mask;
    const u32 layer = span / attention.section_slabs;
    const int row = (attention.slab_spans - 1 - layer % attention.slab_spans) * span_rows;
    const int slab = layer / attention.slab_spans * attention.section_slabs + span % attention.section_slabs;
    const int first_query = mask.seq_q < tile_m ? 0 : row;
    const int first_key = mask.first_key(first_query) / TILE_N * TILE_N;
    const int end_key = mask.end_key(min(first_query + span_rows, mask.seq_q) - 1);
    return {row + (CLUSTER == 1 ? 0 : static_cast<int>(cluster_rank()) * tile_m), slab, first_key,
            max(end_key, first_key + 1)};
  }

  DEVICE void begin_tile(const Arguments& attention) {
    const u32 span = next_span(attention), slot = tiles_ % query_slots;
    done_ = span >= attention.all_spans;
    const Tile tile = done_ ? Tile{} : locate(attention, span);
    layout::query_empty()[slot].wait(tiles_++ / query_slots % 2 ^ 1);
    layout::tile(slot) = tile;
    const Mbarrier full = layout::query_full()[slot];
    if (done_) return full.arrive();
    full.arrive_expecting(GROUPS * Queries::bytes);
#pragma unroll
    for (int i = 0; i < GROUPS * Queries::count; ++i) {
      const int group = i / Queries::count, panel = i % Queries::count;
      tma_load(layout::queries(slot, group) + panel * Queries::panel_bytes, attention.q,
               {panel * Queries::width / size, tile.row + group * group_rows, tile.slab}, full, Evict::first);
    }
    key_ = tile.first_key, end_key_ = tile.end_key, kv_head_ = tile.slab / attention.slabs_per_kv_head;
  }

  Ring<STAGES> ring_;
  u32 tiles_ = 0;  ///< begun
  int key_ = 0, end_key_ = 0, kv_head_ = 0;
  bool done_ = false;
};
