#pragma once

#include <string>
#include <string_view>

#include "model/plan/plan.hpp"

// Linear expressions as text: `128*x + 64*step - 1`, and for a bound also `(128*x + 128)/64`.
namespace tilecast {

/// These throw an InputError that quotes the text.
Affine parse_affine(std::string_view text);
StepBound parse_step_bound(std::string_view text);

std::string expression_text(const Affine& sum);
std::string expression_text(const StepBound& bound);

}  // namespace tilecast
