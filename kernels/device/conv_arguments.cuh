// Where a convolution finds its inputs. Shared by the host and the device.
#pragma once

namespace tilecast {

/// Divides numbers under 2^31 with a multiplication, after Granlund and Montgomery.
struct Divisor {
  unsigned value, multiplier, shift;

  static constexpr Divisor of(unsigned value) {
    unsigned shift = 0;
    while ((1ULL << shift) < value) ++shift;
    return {value, static_cast<unsigned>((((1ULL << shift) - value) << 32) / value + 1), shift};
  }
  constexpr unsigned quotient(unsigned number) const {
    return (static_cast<unsigned>(1ULL * number * multiplier >> 32) + number) >> shift;
  }
  constexpr unsigned remainder(unsigned number) const { return number - quotient(number) * value; }
};

/// The filter's corner for one row of the expanded matrix. Offsets count elements, and may wrap around.
struct FilterPlace {
  unsigned offset;
  unsigned lines;  ///< in the padded image: the row in the upper half, and the column in the lower
};

/// One column of the expanded matrix: a channel of one pixel under the filter. Adding `lines` to `past_start` or
/// `past_end` sets the top bit of each half that has passed that edge of the image.
struct FilterTap {
  unsigned offset;
  unsigned past_start, past_end;
};

/// A batch of NHWC images, seen as a matrix with a row for each output pixel and a column for each weight of a filter.
struct ImageMatrix {
  static constexpr unsigned longest_side = 0x3fff;  ///< with its padding
  static constexpr unsigned top_bits = 0x80008000;

  const void* data;
  unsigned height, width, stride, pad;
  Divisor channels, filter;
  Divisor result_height, result_width;  ///< after any pooling
  unsigned rows;

  /// With `pooled`, the four pixels of each window follow one another.
  constexpr FilterPlace place(unsigned row, bool pooled) const {
    const unsigned result = pooled ? row / 4 : row;
    const unsigned line = result_width.quotient(result);
    unsigned y = result_height.remainder(line);
    unsigned x = result_width.remainder(result);
    if (pooled) {
      y = 2 * y + row / 2 % 2;
      x = 2 * x + row % 2;
    }
    const unsigned pixel = (result_height.quotient(line) * height + y * stride - pad) * width + x * stride - pad;
    return {pixel * channels.value, row < rows ? y * stride << 16 | x * stride : longest_side};
  }

  /// A column from `end` on lies outside the image in every row.
  constexpr FilterTap tap(unsigned column, unsigned end) const {
    const unsigned pixel = channels.quotient(column);
    const unsigned y = filter.quotient(pixel);
    const unsigned past_start = (y << 16 | filter.remainder(pixel)) + top_bits - (pad << 16 | pad);
    return {column + y * (width - filter.value) * channels.value, past_start,
            column < end ? past_start - (height << 16 | width) : past_start};
  }
};

/// One test for all four edges.
constexpr bool is_inside(FilterPlace place, FilterTap tap) {
  return ((~(place.lines + tap.past_start) | (place.lines + tap.past_end)) & ImageMatrix::top_bits) == 0;
}

/// What the direct kernel needs beside the image.
struct DirectArguments {
  const void* filters;
  const void* bias;
  void* out;
  Divisor column_tiles;                  ///< of output channels
  Divisor patches_down, patches_across;  ///< in one image
  unsigned patches, out_channels;
  Divisor spacing;  ///< of the filter's places in a patch's window, which leaves out what a stride skips
  Divisor window_width;
  unsigned window_pixels;
};

}  // namespace tilecast
