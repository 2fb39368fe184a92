// What an access costs by its instruction and its shape: copies, short rows, atomics, spills, TMA and a cluster's
// memory.
#include "base/units.hpp"
#include "validate/calibration/steps.hpp"

namespace tilecast {
namespace {

constexpr double word_bytes = 4;
constexpr double vector_bytes = 16;

/// Where a warp's lanes lie side by side.
PointSet contiguous_requests(const PointSet& points, double width_bytes, double offset_bytes = 0) {
  return points.where("width_bytes", width_bytes)
      .where("row_bytes", warp_threads * width_bytes)
      .where("offset_bytes", offset_bytes);
}

/// Where a warp's vectors lie in rows that are whole lines apart.
PointSet requests_in_rows(const PointSet& points, double row_bytes) {
  return points.where("width_bytes", vector_bytes).where("row_bytes", row_bytes).where("pitch_bytes", 3 * line_bytes);
}

double request_ns(const Worksheet& sheet, const PointSet& point) {
  return 1e3 * (point.median("time_us") - sheet.hardware().launch.floor_us) / point.median("requests");
}

double request_cycles(const Worksheet& sheet, const PointSet& point) {
  return request_ns(sheet, point) * point.median("sm_mhz") / 1e3;
}

double row_ns(const Worksheet& sheet, const PointSet& point) {
  return request_ns(sheet, point) * point.median("row_bytes") / (warp_threads * point.median("width_bytes"));
}

}  // namespace

void find_copy_costs(Worksheet& sheet) {
  const PointSet copies = sheet.points("accesses").where("kind", "copy").where("level", "l2").where("sms", 1);
  // Only the narrow copies pass through L1.
  const double through_l1 = warp_threads * word_bytes / sheet.hardware().l1.bytes_per_clock;
  sheet.store("l1.copy_cycles", {"cp.async of 4 B, beyond its bytes", "clocks/SM",
                                 request_cycles(sheet, contiguous_requests(copies, word_bytes)) - through_l1});
  sheet.show("cp.async issue, 16 B", "clocks/SM", request_cycles(sheet, contiguous_requests(copies, vector_bytes)));
  sheet.show("cp.async issue, 16 B, across sectors", "clocks/SM",
             request_cycles(sheet, contiguous_requests(copies, vector_bytes, vector_bytes)));
}

/// By Little's law, from the run with the fewest bytes in flight.
void show_copy_latency(Worksheet& sheet) {
  const PointSet lone = sheet.points("l2").where("transfer", "cp.async").where("sms", 1).bottom("bytes_in_flight");
  sheet.show("cp.async latency, from L2", "clocks", lone.median("bytes_in_flight") / lone.median("bytes_per_sm_cycle"));
}

void find_short_requests(Worksheet& sheet) {
  const PointSet points = sheet.points("accesses").top("sms");
  const PointSet loads = points.where("kind", "load").where("level", "l2");
  const double byte_ns = request_ns(sheet, contiguous_requests(loads, vector_bytes)) / (warp_threads * vector_bytes);
  sheet.store("l2.request_bytes", {"L2 read of a lone sector costs as", "B",
                                   row_ns(sheet, requests_in_rows(loads, sector_bytes)) / byte_ns});
  const PointSet stores = points.where("kind", "store").where("level", "dram");
  sheet.show("DRAM write of half a sector, over a whole", "",
             row_ns(sheet, requests_in_rows(stores, sector_bytes / 2.0)) /
                 row_ns(sheet, requests_in_rows(stores, sector_bytes)));
}

void find_atomic_costs(Worksheet& sheet) {
  const PointSet points = sheet.points("atomics");
  const PointSet one_line = points.where("kind", "contended").where("lines", 1).where("lane_bytes", word_bytes);
  sheet.store("l2.atomic_line_ns", {"atomics on one line", "ns", request_ns(sheet, one_line)});
  sheet.show("atomic latency", "clocks", points.where("kind", "ticket").median("cycles"));
  sheet.show("fence after a store", "clocks", points.where("kind", "fence").median("cycles"));
}

/// With the fewest words and the least shared memory, the spills stay in L1.
void find_spill_costs(Worksheet& sheet) {
  const PointSet points = sheet.points("spills").bottom("words").bottom("shared_bytes").top("warps");
  const auto cycles = [&](std::string_view use) {
    return points.where("use", use).median("cycles") / points.median("warps");
  };
  sheet.show("spill load", "clocks/SM", cycles("reload"));
  sheet.store("l1.spill_store_cycles", {"spill store", "clocks/SM", cycles("rewrite")});
}

void find_box_costs(Worksheet& sheet) {
  const PointSet all = sheet.points("boxes");
  if (all.empty()) return;  // the GPU has no TMA
  const PointSet boxes = all.where("multicast", 1).where("rows_outside", 0);
  const PointSet smallest = boxes.where("level", "l2").where("sms", 1).bottom("rows");
  const auto streamed = [&](std::string_view kind) {
    return smallest.where("kind", kind).top("in_flight").median("cycles");
  };
  sheet.store("shared.bulk_box_cycles", {"TMA load issue", "clocks", streamed("load")});
  sheet.show("TMA store issue", "clocks", streamed("store"));
  const PointSet lone = boxes.where("kind", "load").where("in_flight", 1).top("sms").bottom("rows");
  sheet.show("TMA latency, from L2", "clocks", lone.where("level", "l2").median("cycles"));
  sheet.show("TMA latency, from DRAM", "clocks", lone.where("level", "dram").median("cycles"));
}

void show_remote_shared(Worksheet& sheet) {
  const PointSet all = sheet.points("remote_shared");
  if (all.empty()) return;  // the GPU has no clusters
  const PointSet pairs = all.where("cluster_blocks", 2).top("sms");
  const auto rate = [&](std::string_view kind) {
    const PointSet point = pairs.where("kind", kind);
    return point.median("bytes") / point.median("cycles");
  };
  sheet.show("remote shared memory latency", "clocks", pairs.where("kind", "remote_chase").median("cycles"));
  sheet.show("remote shared memory read", "B/clock/SM", rate("remote_read"));
  sheet.show("remote shared memory write", "B/clock/SM", rate("remote_write"));
  sheet.show("cluster barrier", "clocks", pairs.where("kind", "cluster_barrier").median("cycles"));
}

}  // namespace tilecast
