#pragma once

#include <string_view>

namespace tilecast {

/// A number format in device memory. The device code's types in `common.cuh` carry the same codes.
enum class Element { fp64, fp32, tf32, fp16, bf16, fp8, int8, int32 };

/// Throws an InputError that lists the known names.
Element parse_element(std::string_view name);
std::string_view element_name(Element element);
int element_bytes(Element element);

}  // namespace tilecast
