#pragma once

#include <vector>

#include "analysis/case_source.hpp"
#include "cli/command.hpp"
#include "report/writer.hpp"

// Flags that several commands share.
namespace tilecast {

/// `--hw`, `--mig`, `--set`, `--cases` and every option of the option table.
std::vector<Flag> case_flags();

Flag mig_flag();

/// For commands that measure. These throw an InputError for a MIG slice, and for flags that name one.
void refuse_slice(const Hardware& hardware);
void refuse_slices(const Arguments& arguments);

Flag set_flag();
Flag format_flag();
Format output_format(const Arguments& arguments);

}  // namespace tilecast
