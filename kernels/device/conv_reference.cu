// Recomputes sampled outputs of a convolution and its epilogue in fp64. It shares no indexing with the kernels that it
// checks.
#include "chain.cuh"
#include "conv_arguments.cuh"

/// One warp for each sample, which it writes as (found, expected). Small outputs are covered whole. `pool` is the place
/// of the pooling in the chain, or the chain's length.
extern "C" __global__ void conv_reference(tilecast::ImageMatrix image, const void* filters, const void* bias,
                                          const void* out, i64 outputs, int out_channels, DType type, DType out_type,
                                          tilecast::ChainCode chain, int pool, double2* samples) {
  const i64 height = image.height, width = image.width, channels = image.channels.value, filter = image.filter.value;
  const i64 rows = image.result_height.value, columns = image.result_width.value;
  const u32 sample = blockIdx.x;
  const bool whole = outputs <= gridDim.x;
  const i64 pick = whole ? sample : scramble(sample) % outputs;
  // Mistakes gather at the edges, so some samples are moved there.
  const auto placed = [&](i64 index, i64 extent, int period) {
    return whole || sample % period > 1 ? index % extent : sample % period * (extent - 1);
  };
  const i64 channel = placed(pick, out_channels, 13), column = placed(pick / out_channels, columns, 7);
  const i64 row = placed(pick / out_channels / columns, rows, 8);
  const i64 picture = placed(pick / out_channels / columns / rows, outputs / out_channels / columns / rows, 11);

  const auto my_bias = [&](Op, int) { return read_element(bias, out_type, channel); };
  const int side = pool < chain.length() ? 2 : 1;
  double largest = -infinity();
  for (int corner = 0; corner < side * side; ++corner) {
    double sum = 0;
    for (i64 weight = threadIdx.x; weight < filter * filter * channels; weight += 32) {
      const i64 y = (row * side + corner / side) * image.stride + weight / channels / filter - image.pad;
      const i64 x = (column * side + corner % side) * image.stride + weight / channels % filter - image.pad;
      if (y < 0 || y >= height || x < 0 || x >= width) continue;
      sum += read_element(image.data, type, ((picture * height + y) * width + x) * channels + weight % channels) *
             read_element(filters, type, channel * filter * filter * channels + weight);
    }
    largest = fmax(largest, exact_chain(chain, 0, pool, lane_sum(sum), my_bias));
  }
  if (threadIdx.x != 0) return;
  samples[sample] = {read_element(out, out_type, ((picture * rows + row) * columns + column) * out_channels + channel),
                     exact_chain(chain, pool, chain.length(), largest, my_bias)};
}
