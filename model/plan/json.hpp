#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/plan/plan.hpp"

// A plan as text that people read and edit; docs/plans.md describes it.
namespace tilecast {

inline constexpr int plan_format = 1;

/// Of a plan that passes `verify`. Defaults are left out, and equal plans give equal texts.
std::string plan_json(const Plan& plan);

/// A few letters that differ between plans, whatever the layout of their files.
std::string plan_id(const Plan& plan);

/// These give plans that pass `verify`, or throw an InputError that names the field.
Plan parse_plan(std::string_view text);
std::vector<Plan> parse_plans(std::string_view texts);  ///< with commas between them
Plan read_plan(const std::string& path);                ///< its messages also name the file

}  // namespace tilecast
