/* The peak finder's C interface. See docs/gpu.md.
 *
 * libafmgraph_peaks_cuda takes device pointers, and libafmgraph_peaks_cpu host pointers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AFMGRAPH_EXPORT __attribute__((visibility("default")))
#define AFMGRAPH_LEVELS 20

typedef struct {
  const void* grids;     /* (batch, AFMGRAPH_LEVELS, rows, columns), contiguous */
  const int32_t* frames; /* (batch, 2): the rows and columns that are not padding; or null */
  float* points;         /* out (batch, capacity, 3): x, y, z in Å, then zeros */
  int32_t* counts;       /* out (batch): all the peaks, even if they exceed the capacity */
  void* workspace;       /* afmgraph_peaks_workspace() bytes, aligned to 8, with any content */
  int32_t batch, rows, columns, capacity;
  int32_t half; /* whether the grids are float16 rather than float32 */
  float threshold;
} AfmgraphPeaksJob;

AFMGRAPH_EXPORT size_t afmgraph_peaks_workspace(int32_t batch, int32_t rows, int32_t columns,
                                                int32_t capacity);

/* Queues the job on a cudaStream_t, without allocating or waiting. Peaks are listed by the row,
 * column and level of their best voxel. Returns null, or a static message that says what failed. */
AFMGRAPH_EXPORT const char* afmgraph_find_peaks(const AfmgraphPeaksJob* job, void* stream);

#ifdef __cplusplus
}
#endif
