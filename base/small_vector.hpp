#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <new>
#include <span>
#include <type_traits>

namespace tilecast {

/// A vector of plain data that holds its first `Room` items in itself, so that a usual kernel needs no allocation.
template <typename Item, std::size_t Room>
class SmallVector {
 public:
  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): `= default` would let `{}` zero the room
  SmallVector(std::span<const Item> items) { append(items); }
  SmallVector(std::initializer_list<Item> items) { append(items); }
  explicit SmallVector(std::size_t count) {
    reserve(count);
    end_ = std::uninitialized_value_construct_n(begin_, count);
  }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    clear();
    append(other);
    return *this;
  }
  ~SmallVector() {
    static_assert(std::is_trivially_copyable_v<Item>);
    release();
  }

  Item* data() { return begin_; }
  const Item* data() const { return begin_; }
  Item* begin() { return begin_; }
  const Item* begin() const { return begin_; }
  Item* end() { return end_; }
  const Item* end() const { return end_; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return end_ == begin_; }
  Item& operator[](std::size_t index) { return begin_[index]; }
  const Item& operator[](std::size_t index) const { return begin_[index]; }
  Item& front() { return *begin_; }
  const Item& front() const { return *begin_; }
  Item& back() { return end_[-1]; }
  const Item& back() const { return end_[-1]; }

  void clear() { end_ = begin_; }

  void reserve(std::size_t count) {
    if (count > static_cast<std::size_t>(limit_ - begin_)) grow(count);
  }

  /// An item of default values, of which members without one are left unset.
  Item& emplace_back() {
    if (end_ == limit_) grow(2 * size());
    return *new (end_++) Item;
  }

  /// The arguments must not refer to this vector's items.
  template <typename... Arguments>
  Item& emplace_back(const Arguments&... arguments) {
    if (end_ == limit_) grow(2 * size());
    return *new (static_cast<void*>(end_++)) Item(arguments...);
  }

  Item& push_back(const Item& item) { return emplace_back(item); }

  void push_front(const Item& item) {
    push_back(item);
    std::copy_backward(begin_, end_ - 1, end_);
    front() = item;
  }

  void append(std::span<const Item> items) {
    reserve(size() + items.size());
    end_ = std::uninitialized_copy(items.begin(), items.end(), end_);
  }

 private:
  Item* room() { return reinterpret_cast<Item*>(room_.data()); }

  void release() {
    if (begin_ != room()) ::operator delete(static_cast<void*>(begin_));
  }

  [[gnu::noinline]] void grow(std::size_t count) {
    auto* larger = static_cast<Item*>(::operator new(count * sizeof(Item)));
    end_ = std::uninitialized_copy(begin_, end_, larger);
    release();
    begin_ = larger;
    limit_ = larger + count;
  }

  alignas(Item) std::array<std::byte, Room * sizeof(Item)> room_;
  Item* begin_ = room();
  Item* end_ = begin_;
  Item* limit_ = begin_ + Room;
};

}  // namespace tilecast
