// A step of the heat equation on a 3D grid with zeros around it. The twin of stencil.json. Usage: stencil [NZ NY NX]
#include "twin.cuh"

constexpr int tile_z = 16, tile_y = 8, tile_x = 128;
constexpr float own_weight = 0.4F, neighbour_weight = 0.1F;

/// A thread takes four points of a row through 16 planes. It keeps three planes in registers, and leaves it to L1 to
/// find the neighbours within a plane.
__global__ void __launch_bounds__(32 * tile_y)
    stencil(const float* __restrict__ in, float* out, int nz, int ny, int nx) {
  const int x = blockIdx.x * tile_x + 4 * threadIdx.x, y = blockIdx.y * tile_y + threadIdx.y;
  const int first_z = blockIdx.z * tile_z;
  const ptrdiff_t plane = ptrdiff_t{ny} * nx;
  ptrdiff_t at = first_z * plane + ptrdiff_t{y} * nx + x;
  const auto four = [&](ptrdiff_t offset, bool inside) {
    return inside ? *reinterpret_cast<const float4*>(in + at + offset) : float4{};
  };
  float4 below = four(-plane, first_z > 0), here = four(0, true);
#pragma unroll 1
  for (int z = first_z; z < first_z + tile_z; ++z, at += plane) {
    const float4 above = four(plane, z + 1 < nz), north = four(-nx, y > 0), south = four(nx, y + 1 < ny);
    const float west = x > 0 ? in[at - 1] : 0, east = x + 4 < nx ? in[at + 4] : 0;
    const auto next = [&](float float4::* point, float left, float right) {
      return own_weight * here.*point +
             neighbour_weight * (left + right + north.*point + south.*point + below.*point + above.*point);
    };
    *reinterpret_cast<float4*>(out + at) = {next(&float4::x, west, here.y), next(&float4::y, here.x, here.z),
                                            next(&float4::z, here.y, here.w), next(&float4::w, here.z, east)};
    below = here, here = above;
  }
}

int main(int argc, char** argv) {
  const ptrdiff_t nz = size_at(1, argc, argv, 256, tile_z), ny = size_at(2, argc, argv, 512, tile_y),
                  nx = size_at(3, argc, argv, 512, tile_x);
  const RandomArray<float> in(nz * ny * nx), out(nz * ny * nx);
  const double time = time_us([&] {
    stencil<<<dim3(nx / tile_x, ny / tile_y, nz / tile_z), dim3(32, tile_y)>>>(in.data(), out.data(), nz, ny, nx);
  });
  check_results(out, nz * ny * nx, 1e-5, [&](ptrdiff_t at) {
    const auto both = [&](ptrdiff_t stride, ptrdiff_t side) {
      const ptrdiff_t place = at / stride % side;
      return (place > 0 ? in[at - stride] : 0.0) + (place + 1 < side ? in[at + stride] : 0.0);
    };
    return own_weight * in[at] + neighbour_weight * (both(1, nx) + both(nx, ny) + both(nx * ny, nz));
  });
  std::printf("%.2f us\n", time);
  return 0;
}
