#pragma once

#include <string_view>

namespace tilecast::triton {

/// What an operation does. Those that nothing here tells apart share a code, and keep their names.
enum class Opcode {
  constant,
  undefined,
  program_id,
  num_programs,
  make_range,

  // They move elements about.
  splat,
  unsplat,
  broadcast,
  expand_dims,
  reshape,
  trans,
  cat,
  join,
  split,

  // They work element by element.
  add,
  add_pointer,
  subtract,
  multiply,
  divide,
  remainder,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  absolute,
  compare,
  select,
  resize,   ///< an integer to another width
  bitcast,  ///< the same bits as another type
  convert,  ///< to or from a floating-point type
  function,
  inline_asm,
  map,

  load,
  store,
  atomic,
  descriptor_load,
  descriptor_store,
  descriptor_reduce,
  make_descriptor,

  dot,
  reduce,
  scan,
  gather,
  histogram,
  barrier,
  check,  ///< an assertion or a print
  hint,   ///< it leaves no instruction

  for_loop,
  while_loop,
  guard,  ///< its operations run if its operand is true

  // The reader turns these into the ones above.
  conditional,
  call,
  branch,
  terminator,
};

struct OpName {
  std::string_view name;
  Opcode code;
  int operands;  ///< at least
  bool is_unsigned = false;
};

/// Null if Triton's language emits no such operation.
const OpName* find_operation(std::string_view name);

constexpr bool moves_elements(Opcode code) { return code >= Opcode::splat && code <= Opcode::split; }
constexpr bool is_elementwise(Opcode code) { return code >= Opcode::add && code <= Opcode::map; }
constexpr bool through_pointers(Opcode code) { return code >= Opcode::load && code <= Opcode::atomic; }
constexpr bool through_descriptor(Opcode code) {
  return code >= Opcode::descriptor_load && code <= Opcode::descriptor_reduce;
}
constexpr bool touches_memory(Opcode code) { return through_pointers(code) || through_descriptor(code); }
constexpr bool is_load(Opcode code) { return code == Opcode::load || code == Opcode::descriptor_load; }
constexpr bool is_loop(Opcode code) { return code == Opcode::for_loop || code == Opcode::while_loop; }
constexpr bool is_scope(Opcode code) { return is_loop(code) || code == Opcode::guard; }

/// Its nested operations work on single elements.
constexpr bool has_combiner(Opcode code) {
  return code == Opcode::reduce || code == Opcode::scan || code == Opcode::map;
}

}  // namespace tilecast::triton
