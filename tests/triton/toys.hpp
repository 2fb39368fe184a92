#pragma once

#include <fmt/format.h>

#include <initializer_list>
#include <string>
#include <utility>

#include "triton/ir/reader.hpp"
#include "triton/launch_json.hpp"
#include "triton/lowering.hpp"

// Kernels that are small enough to follow by hand. A program of the first ones works on 1,024 floats at a time.
namespace tilecast::triton::toy {

inline constexpr Count tile = 1024;
inline constexpr Count tile_bytes = 4 * tile;

inline std::string replaced(std::string text,
                            std::initializer_list<std::pair<std::string_view, std::string_view>> changes) {
  for (const auto& [from, to] : changes) {
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
      text.replace(at, from.size(), to);
  }
  return text;
}

/// The body starts on line 7. `$H` is the hint of a multiple of 16, and `$I`, `$B`, `$F` and `$P` are the tile's types.
inline std::string kernel(std::string_view arguments, std::string_view body) {
  return replaced(R"(module {
  tt.func public @toy(%x: !tt.ptr<f32> $H, %out: !tt.ptr<f32> $H, ARGUMENTS) attributes {noinline = false} {
    %tile = arith.constant 1024 : i32
    %program = tt.get_program_id x : i32
    %start = arith.muli %program, %tile : i32
    %lanes = tt.make_range {end = 1024 : i32, start = 0 : i32} : $IBODY
    tt.return
  }
}
)",
                  {{"ARGUMENTS", arguments},
                   {"BODY", body},
                   {"$H", "{tt.divisibility = 16 : i32}"},
                   {"$I", "tensor<1024xi32>"},
                   {"$B", "tensor<1024xi1>"},
                   {"$F", "tensor<1024xf32>"},
                   {"$P", "tensor<1024x!tt.ptr<f32>>"}});
}

/// out[i] = x[i], or x[i * spread], for each i below n. The load is on line 18.
inline std::string copy(bool n_has_hint = true, int spread = 1) {
  return kernel(n_has_hint ? "%n: i32 $H" : "%n: i32",
                replaced(R"(
    %starts = tt.splat %start : i32 -> $I
    %at = arith.addi %starts, %lanes : $I
    %ends = tt.splat %n : i32 -> $I
    %inside = arith.cmpi slt, %at, %ends : $I
    %spread = arith.constant dense<SPREAD> : $I
    %apart = arith.muli %at, %spread : $I
    %xs = tt.splat %x : !tt.ptr<f32> -> $P
    %from = tt.addptr %xs, PLACES : $P, $I
    %outs = tt.splat %out : !tt.ptr<f32> -> $P
    %to = tt.addptr %outs, %at : $P, $I

    %values = tt.load %from, %inside : $P
    tt.store %to, %values, %inside : $P)",
                         {{"SPREAD", std::to_string(spread)}, {"PLACES", spread == 1 ? "%at" : "%apart"}}));
}

/// Each program sums rows of x, of which it has 64. `before` defines what `bounds` needs.
inline std::string row_sum(std::string_view arguments, std::string_view before, std::string_view bounds) {
  return kernel(arguments, replaced(R"(
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %rows = arith.constant 64 : i32
    %zeros = arith.constant dense<0.000000e+00> : $FBEFORE
    %sum = scf.for %row = BOUNDS iter_args(%so_far = %zeros) -> ($F)  : i32 {
      %own = arith.muli %start, %rows : i32
      %down = arith.muli %row, %tile : i32
      %offset = arith.addi %own, %down : i32
      %first = tt.addptr %x, %offset : !tt.ptr<f32>, i32
      %firsts = tt.splat %first : !tt.ptr<f32> -> $P
      %from = tt.addptr %firsts, %lanes : $P, $I
      %values = tt.load %from : $P
      %more = arith.addf %so_far, %values : $F
      scf.yield %more : $F
    }
    %place = tt.addptr %out, %start : !tt.ptr<f32>, i32
    %places = tt.splat %place : !tt.ptr<f32> -> $P
    %to = tt.addptr %places, %lanes : $P, $I
    tt.store %to, %sum : $P)",
                                    {{"BEFORE", before}, {"BOUNDS", bounds}}));
}

/// Its loop is on line 11.
inline std::string counted_sum() { return row_sum("%a: i32, %b: i32, %step: i32", "", "%a to %b step %step"); }

inline std::string ragged_sum() {
  return row_sum("%lengths: !tt.ptr<i32> $H", R"(
    %entry = tt.addptr %lengths, %program : !tt.ptr<i32>, i32
    %length = tt.load %entry : !tt.ptr<i32>)",
                 "%zero to %length step %one");
}

/// A square tile of out = a bᵀ, where the rows of a and b have k 16-bit elements. A step is 64 deep.
inline std::string matmul(int side) {
  const std::string operand = R"(
      %@_block = tt.get_program_id AXIS : i32
      %@_first = arith.muli %@_block, %side : i32
      %@_firsts = tt.splat %@_first : i32 -> tensor<$Sxi32>
      %@_rows = arith.addi %@_firsts, %range : tensor<$Sxi32>
      %@_starts = arith.muli %@_rows, %ks : tensor<$Sxi32>
      %@_column = tt.expand_dims %@_starts {axis = 1 : i32} : tensor<$Sxi32> -> tensor<$Sx1xi32>
      %@_down = tt.broadcast %@_column : tensor<$Sx1xi32> -> tensor<$Sx64xi32>
      %@_at = arith.addi %@_down, %across : tensor<$Sx64xi32>
      %@_base = tt.addptr %@, %depth : !tt.ptr<f16>, i32
      %@_bases = tt.splat %@_base : !tt.ptr<f16> -> tensor<$Sx64x!tt.ptr<f16>>
      %@_from = tt.addptr %@_bases, %@_at : tensor<$Sx64x!tt.ptr<f16>>, tensor<$Sx64xi32>
      %@_tile = tt.load %@_from : tensor<$Sx64x!tt.ptr<f16>>)";
  return replaced(
      R"(module {
  tt.func public @matmul(%a: !tt.ptr<f16> $H, %b: !tt.ptr<f16> $H, %out: !tt.ptr<f32> $H, %k: i32 $H) {
    %zero = arith.constant 0 : i32
    %step = arith.constant 64 : i32
    %side = arith.constant $S : i32
    %zeros = arith.constant dense<0.000000e+00> : $A
    %range = tt.make_range {end = $S : i32, start = 0 : i32} : tensor<$Sxi32>
    %ks = tt.splat %k : i32 -> tensor<$Sxi32>
    %depths = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %row = tt.expand_dims %depths {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %across = tt.broadcast %row : tensor<1x64xi32> -> tensor<$Sx64xi32>
    %sum = scf.for %depth = %zero to %k step %step iter_args(%so_far = %zeros) -> ($A)  : i32 {OPERANDS
      %turned = tt.trans %b_tile {order = array<i32: 1, 0>} : tensor<$Sx64xf16> -> tensor<64x$Sxf16>
      %more = tt.dot %a_tile, %turned, %so_far, inputPrecision = tf32 : tensor<$Sx64xf16> * tensor<64x$Sxf16> -> $A
      scf.yield %more : $A
    }
    %x = tt.get_program_id x : i32
    %y = tt.get_program_id y : i32
    %width = tt.get_num_programs x : i32
    %above = arith.muli %y, %width : i32
    %block = arith.addi %above, %x : i32
    %area = arith.constant $E : i32
    %start = arith.muli %block, %area : i32
    %place = tt.addptr %out, %start : !tt.ptr<f32>, i32
    %places = tt.splat %place : !tt.ptr<f32> -> tensor<$Ex!tt.ptr<f32>>
    %lanes = tt.make_range {end = $E : i32, start = 0 : i32} : tensor<$Exi32>
    %to = tt.addptr %places, %lanes : tensor<$Ex!tt.ptr<f32>>, tensor<$Exi32>
    %flat = tt.reshape %sum : $A -> tensor<$Exf32>
    tt.store %to, %flat : tensor<$Ex!tt.ptr<f32>>
    tt.return
  }
}
)",
      {{"OPERANDS", replaced(operand, {{"@", "a"}, {"AXIS", "x"}}) + replaced(operand, {{"@", "b"}, {"AXIS", "y"}})},
       {"$H", "{tt.divisibility = 16 : i32}"},
       {"$A", "tensor<$Sx$Sxf32>"},
       {"$S", std::to_string(side)},
       {"$E", std::to_string(side * side)}});
}

inline std::shared_ptr<const Program> program_of(std::string ir) {
  return std::make_shared<const Program>(read_program(std::move(ir), "toy.ttir"));
}

inline std::string array(Count elements, std::string_view dtype = "float32", std::string_view more = "") {
  return fmt::format(R"({{"dtype": "{}", "shape": [{}]{}}})", dtype, elements, more);
}

/// `members` are the launch's, but for `ir`.
inline KernelLaunch launch_of(const std::string& ir, const std::string& members) {
  return parse_launch(R"({"ir": "toy.ttir", )" + members + "}", {[&](const std::string&) { return program_of(ir); }});
}

/// Of a kernel whose first arguments are x and out, where each program has a tile of out and `rows` tiles of x.
inline KernelLaunch tiled_launch(const std::string& ir, Count programs, Count rows, const std::string& arguments) {
  return launch_of(ir, fmt::format(R"("grid": [{}], "args": {{"x": {}, "out": {}, {}}})", programs,
                                   array(programs * rows * tile), array(programs * tile), arguments));
}

/// `side` is the tile's. The result has 16 by 16 tiles.
inline KernelLaunch matmul_launch(int side, Count k, int warps, int stages) {
  const std::string operand = fmt::format(R"({{"dtype": "float16", "shape": [{}, {}]}})", 16 * side, k);
  return launch_of(
      matmul(side),
      fmt::format(R"("grid": [16, 16], "warps": {}, "stages": {}, "args": {{"a": {}, "b": {}, "out": {}, "k": {}}})",
                  warps, stages, operand, operand, array(Count{256} * side * side), k));
}

}  // namespace tilecast::triton::toy
