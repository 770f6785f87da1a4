// A short program for compute-sanitizer. Outputs and workspace are left uninitialised.

#include <cuda_runtime.h>

#include "example.h"

void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

template <class T>
T* like(const std::vector<T>& array) {
  T* copy;
  check(cudaMalloc(&copy, array.size() * sizeof(T)));
  return copy;
}

template <class T>
void copy(T* to, const T* from, size_t count) {
  check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault));
}

template <class T>
T* upload(const std::vector<T>& array) {
  T* on_device = like(array);
  copy(on_device, array.data(), array.size());
  return on_device;
}

int main() {
  for (unsigned seed = 0; seed < 12; ++seed) {
    Example example(seed);
    AfmgraphPeaksJob job = example.job;
    job.half = seed % 3 == 0;
    // A float's bits are nearly its logarithm, which is close enough to keep the peaks.
    std::vector<uint16_t> halves;
    for (float value : example.grids) {
      halves.push_back(value < 1e-4f ? 0 : uint16_t(1024 * (15 + std::log2(value))));
    }
    job.grids = job.half ? static_cast<void*>(upload(halves)) : upload(example.grids);
    job.frames = upload(example.frames);
    job.points = like(example.points);
    job.counts = like(example.counts);
    job.workspace = like(example.workspace);

    const char* error = afmgraph_find_peaks(&job, nullptr);
    require(!error, error);
    copy(example.points.data(), job.points, example.points.size());
    copy(example.counts.data(), job.counts, example.counts.size());
    require(example.counts[0] > 0 && example.counts[2] == 0, "peaks lie in the frames only");
  }
}
