#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/errors.hpp"

namespace tilecast {

/// Where a field lies in a plan, as in `launches[0].roles[1].loop[0]`. It is spelt out only for a message. A path
/// points at the one that it was made from, which has to outlive it.
class FieldPath {
 public:
  FieldPath() = default;

  FieldPath operator/(std::string_view member) const { return {this, member, 0}; }
  FieldPath operator[](std::size_t index) const { return {this, {}, index}; }

  std::string text() const {
    if (parent_ == nullptr) return {};
    std::string before = parent_->text();
    if (member_.empty()) return before + '[' + std::to_string(index_) + ']';
    return before.append(before.empty() ? "" : ".").append(member_);
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw InputError(parent_ == nullptr ? cause : text() + ": " + cause);
  }

 private:
  FieldPath(const FieldPath* parent, std::string_view member, std::size_t index)
      : parent_(parent), member_(member), index_(index) {}

  const FieldPath* parent_ = nullptr;
  std::string_view member_;  ///< empty for an item of a list
  std::size_t index_ = 0;
};

}  // namespace tilecast
