#pragma once

#include <span>
#include <string_view>

#include "analysis/evidence/list.hpp"
#include "fit/census.hpp"
#include "fit/launch_counts.hpp"
#include "fit/leave_out.hpp"

// What `tilecast-fit` prints.
namespace tilecast {

void print_errors(std::string_view heading, std::span<const FitErrors> rows);
void print_estimates(std::span<const Estimate> estimates);
void print_left_out(std::span<const LeftOutErrors> rows);
void print_count_errors(std::span<const CountErrors> rows);
void print_census(std::span<const OwnedConstants> owners);
void print_standings(const Kinds& kinds);

}  // namespace tilecast
