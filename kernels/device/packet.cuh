// Sixteen bytes of elements in one thread's registers.
#pragma once

#include "common.cuh"

/// Zeros that the compiler cannot see.
__constant__ u32 hidden_zeros[32];

template <DType Type>
struct alignas(16) Packet {
  static constexpr int bytes = bytes_of(Type);
  static constexpr int width = 16 / bytes;

  u32 words[4];

  DEVICE float operator[](int i) const {
    if (bytes == 4) return __uint_as_float(words[i]);
    if (Type == DType::bf16 && i % 2 == 1) return __uint_as_float(words[i / 2] & 0xffff0000);
    return widen(Type, words[i / 2] >> i % 2 * 16);
  }

  /// The same values, but the compiler reuses nothing that it has worked out from them under another `key`.
  DEVICE Packet disguised(int key) const {
    const u32 zero = hidden_zeros[key];
    return {words[0] ^ zero, words[1] ^ zero, words[2] ^ zero, words[3] ^ zero};
  }

  /// Rounds `value(0)` to `value(width - 1)`.
  static DEVICE Packet of(auto value) {
    Packet packet;
    unrolled<4>([&](int word) {
      packet.words[word] = bytes == 4 ? __float_as_uint(value(word)) : pack(Type, value(2 * word), value(2 * word + 1));
    });
    return packet;
  }

  /// An element's bits.
  static DEVICE u32 load_one(const void* data, i64 index) {
    return bytes == 4 ? __ldg(static_cast<const u32*>(data) + index) : __ldg(static_cast<const u16*>(data) + index);
  }

  /// From the bits of each element.
  static DEVICE Packet of_bits(auto bits) {
    Packet packet;
    unrolled<4>([&](int word) {
      packet.words[word] = bytes == 4 ? bits(word) : __byte_perm(bits(2 * word), bits(2 * word + 1), 0x5410);
    });
    return packet;
  }

  /// In one access, at a multiple of 16 bytes. What is `fleeting` is the first to leave the caches.
  static DEVICE Packet load(const void* data, i64 first, bool fleeting = false) {
    const auto* const at = reinterpret_cast<const uint4*>(static_cast<const char*>(data) + first * bytes);
    const uint4 four = fleeting ? __ldcs(at) : __ldg(at);
    return {four.x, four.y, four.z, four.w};
  }

  DEVICE void store(void* data, i64 first, bool fleeting = false) const {
    auto* const at = reinterpret_cast<uint4*>(static_cast<char*>(data) + first * bytes);
    const uint4 four{words[0], words[1], words[2], words[3]};
    if (fleeting) {
      __stcs(at, four);
    } else {
      *at = four;
    }
  }

  /// Element by element, `apart` elements from one to the next. Those from `left` elements on are not read, and get
  /// the bits `fill`.
  static DEVICE Packet gather(const void* data, i64 first, int apart, int left, u32 fill = 0, i64 stride = 1) {
    const char* const start = static_cast<const char*>(data) + first * stride * bytes;
    const i64 step = apart * stride * bytes;
    return of_bits([&](int i) { return i * apart < left ? load_one(start + i * step, 0) : fill; });
  }

  DEVICE void scatter(void* data, i64 first, int apart, int left) const {
    unrolled<width>([&](int i) {
      if (i * apart >= left) return;
      if (bytes == 4) {
        static_cast<u32*>(data)[first + i * apart] = words[i];
      } else {
        static_cast<u16*>(data)[first + i * apart] = words[i / 2] >> i % 2 * 16;
      }
    });
  }
};
