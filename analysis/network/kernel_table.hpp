#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/network/models.hpp"
#include "analysis/table/case_table.hpp"
#include "model/hardware.hpp"

// A network that a user gives as a case table with a `count` column.
namespace tilecast {

/// Throws an InputError for the first row that cannot be read, since a sum without it would be wrong.
std::vector<TableRow> read_kernel_rows(const std::string& path, std::vector<std::string>& warnings);

/// Empty cells take those of `options` that `predict` has too. Throws an InputError that names the row.
KernelTable make_kernel_table(std::span<const TableRow> rows, std::span<const Cell> options, const Hardware& hardware);

}  // namespace tilecast
