// Runs each pass as one kernel, with a thread for each index.

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "passes.h"

namespace {

// A warp reads along a row, and the warps of a block find each other's rows in the cache.
constexpr unsigned kBlockColumns = 32, kBlockRows = 8;

template <class Pass>
__global__ void __launch_bounds__(kBlockColumns* kBlockRows, 2)
    run_pass(const Pass pass, int rows, int columns) {
  const int j = blockIdx.y * kBlockRows + threadIdx.y;
  const int i = blockIdx.x * kBlockColumns + threadIdx.x;
  if (j < rows && i < columns) pass(blockIdx.z, j, i);
}

struct OnStream {
  cudaStream_t stream;
  cudaError_t error = cudaSuccess;

  template <class Pass>
  void operator()(Pass pass, int batch, int rows, int columns) {
    if (error != cudaSuccess) return;  // a later pass would follow indices that were never set
    const dim3 blocks((columns - 1) / kBlockColumns + 1, (rows - 1) / kBlockRows + 1, batch);
    void* arguments[] = {&pass, &rows, &columns};
    error = cudaLaunchKernel(run_pass<Pass>, blocks, dim3(kBlockColumns, kBlockRows), arguments, 0,
                             stream);
  }
};

}  // namespace

const char* afmgraph_find_peaks(const AfmgraphPeaksJob* job, void* stream) {
  OnStream run{static_cast<cudaStream_t>(stream)};
  const char* refusal = afmgraph::find_peaks<__half>(*job, run);
  return run.error == cudaSuccess ? refusal : cudaGetErrorString(run.error);
}
