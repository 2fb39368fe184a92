#pragma once

#include <vector>

#include "analysis/case_source.hpp"
#include "cli/command.hpp"
#include "report/writer.hpp"

// Flags that several commands share.
namespace tilecast {

/// `--hw`, `--set`, `--cases` and every option of the option table.
std::vector<Flag> case_flags();

/// What those flags ask for.
CaseQuery case_query(const Arguments& arguments);

Flag set_flag();
Flag format_flag();
Format output_format(const Arguments& arguments);

}  // namespace tilecast
