#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "model/units.hpp"

namespace tilecast {

/// Far past any real model, and small enough that no count of elements overflows.
inline constexpr Count max_model_width = Count{1} << 20;

/// The members of a config's JSON object, in any letter case. One that is null counts as left out.
class ConfigFields {
 public:
  explicit ConfigFields(const nlohmann::json& object) : object_(object) {}

  const nlohmann::json& operator[](std::string_view name) const;
  bool has(std::string_view name) const;

  /// Even as null.
  bool lists(std::string_view name) const { return find(name) != nullptr; }

  std::optional<Count> optional(std::string_view name, Count least = 1, Count most = max_model_width) const;
  Count required(std::string_view name, Count most = max_model_width) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  bool is_zero(std::string_view name) const;

  /// Empty unless the member is text.
  std::string word(std::string_view name) const;

  /// The first of `architectures`, or empty.
  std::string class_name() const;

  [[noreturn]] void refuse(std::string_view name, std::string_view wanted) const;

 private:
  const nlohmann::json* find(std::string_view name) const;

  const nlohmann::json& object_;
};

}  // namespace tilecast
