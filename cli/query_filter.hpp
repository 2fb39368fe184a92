#pragma once

#include <vector>

#include "cli/command.hpp"
#include "store/query.hpp"

namespace tilecast {

std::vector<Flag> filter_flags();

/// What those flags select. Values are read as `predict` reads them, so `--dtype bfloat16 --m 1k:4k:x2` works.
Filter query_filter(const Arguments& arguments, const Database& database);

/// The options that a stored case can have, beside its kernel and its implementation.
std::vector<std::string_view> stored_option_names();

}  // namespace tilecast
