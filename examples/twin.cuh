// What the plans' CUDA twins share: random operands, a check of the result, and the timer of Tilecast's recordings.
#pragma once

#include <cupti_activity.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <thread>
#include <vector>

inline void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", otherwise);
  std::exit(1);
}
inline void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }
inline void check(CUptiResult status) { require(status == CUPTI_SUCCESS, "CUPTI failed; is a profiler attached?"); }

/// A size from the command line.
inline int size_at(int place, int argc, char** argv, int otherwise, int multiple) {
  const int size = place < argc ? std::atoi(argv[place]) : otherwise;
  if (size > 0 && size % multiple == 0) return size;
  std::fprintf(stderr, "size %d must be a positive multiple of %d\n", place, multiple);
  std::exit(2);
}

/// SplitMix64, by Steele, Lea and Flood.
__host__ __device__ inline unsigned long long random_bits(unsigned long long seed) {
  seed = (seed + 1) * 0x9e3779b97f4a7c15;
  seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9;
  seed = (seed ^ seed >> 27) * 0x94d049bb133111eb;
  return seed ^ seed >> 31;
}

template <class T>
__global__ void fill_random(T* data, size_t count, size_t seed, int below) {
  const size_t at = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const unsigned long long bits = random_bits(seed + at);
  const float normal = sqrtf(-2 * __logf(((bits >> 40) + 1) * 0x1p-24F)) * __cosf((bits & 0xffffff) * 0x1.921fb6p-22F);
  if (at < count) data[at] = below > 0 ? T(static_cast<int>(bits % below)) : T(normal);
}

inline int arrays_made = 0;

/// An array on the GPU, of standard-normal values or else of even draws of the integers under `below`.
template <class T>
class RandomArray {
 public:
  explicit RandomArray(size_t count, int below = 0) {
    check(cudaMalloc(&data_, count * sizeof(T)));
    fill_random<<<(count + 255) / 256, 256>>>(data_, count, random_bits(++arrays_made), below);
  }
  RandomArray(const RandomArray&) = delete;
  ~RandomArray() { cudaFree(data_); }

  T* data() const { return data_; }
  std::vector<T> read(size_t first, size_t count) const {
    std::vector<T> values(count);
    check(cudaMemcpy(values.data(), data_ + first, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }
  T operator[](size_t at) const { return read(at, 1)[0]; }

 private:
  T* data_ = nullptr;
};

/// Compares the first and the last result, and others at random, with `expected(index)`.
template <class T, class Expected>
void check_results(const RandomArray<T>& results, size_t count, double tolerance, Expected expected) {
  double errors = 0, norm = 0;
  for (int sample = 0; sample < 256; ++sample) {
    const size_t at = sample < 2 ? sample * (count - 1) : random_bits(sample) % count;
    const double right = expected(at);
    errors += std::pow(static_cast<float>(results[at]) - right, 2);
    norm += right * right;
  }
  require(std::sqrt(errors / norm) < tolerance, "the result is wrong");
}

__global__ void flush_l2(float4* data) {
  float sum = 0;
  for (int i = 0; i < 8; ++i) {
    const float4 value = data[(blockIdx.x * 8 + i) * 128 + threadIdx.x];
    sum += value.x + value.y + value.z + value.w;
  }
  if (sum == INFINITY) data->x = 0;  // never true, but it keeps the loads
}

inline std::map<uint64_t, double> recorded_kernels;  // their microseconds, by when they started

inline void lend_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *bytes = 1 << 18;
  *buffer = new uint8_t[*bytes];
  *most_records = 0;  // as many as fit
}

inline void read_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used_bytes) {
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_SUCCESS;) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    const auto& kernel = *reinterpret_cast<CUpti_ActivityKernel9*>(record);
    if (!std::strstr(kernel.name, "flush_l2")) recorded_kernels[kernel.start] = (kernel.end - kernel.start) / 1e3;
  }
  delete[] buffer;
}

/// The device time of one kernel: the median of seven calls after two untimed ones. Reading 256 MiB empties L2 before
/// each, and the card rests after it, so that the power cap stays away.
template <class Launch>
double time_us(Launch launch) {
  constexpr int warmups = 2, calls = 7, flushed_vectors = (256 << 20) / sizeof(float4);
  const RandomArray<float> flushed(4 * flushed_vectors);
  check(cudaDeviceSynchronize());
  check(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer));
  check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  for (int call = 0; call < warmups + calls; ++call) {
    flush_l2<<<flushed_vectors / (8 * 128), 128>>>(reinterpret_cast<float4*>(flushed.data()));
    const auto start = std::chrono::steady_clock::now();
    launch();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    const auto busy = std::chrono::steady_clock::now() - start;
    if (busy > std::chrono::microseconds(300)) std::this_thread::sleep_for(2 * busy);
  }
  check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  check(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));

  std::vector<double> times;
  for (const auto& [start_ns, duration_us] : recorded_kernels) times.push_back(duration_us);
  require(times.size() == warmups + calls, "CUPTI lost records");
  std::sort(times.begin() + warmups, times.end());
  return times[warmups + calls / 2];
}
