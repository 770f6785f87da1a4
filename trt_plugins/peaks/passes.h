// The peak finder, as a sequence of passes.
//
// A pass is a function of (b, j, i) whose calls may run in any order or all at once. None uses
// shared memory or a barrier, so the host runs the very code that the device runs.
#pragma once

#include "label.h"
#include "locate.h"
#include "score.h"

namespace afmgraph {

// The first is a limit of a CUDA launch. The second keeps a voxel's number within 32 bits.
constexpr int kLargestBatch = 65535, kLargestSide = 8192, kLargestCapacity = 1 << 24;

// `run(pass, batch, rows, columns)` calls a pass for every index, after the passes before it.
template <class Run>
void label(const Batch& batch, Run& run) {
  run(Link{batch}, batch.batch, batch.rows, batch.columns);
  run(ClearCounts{batch}, batch.batch, 1, batch.rows);
  run(CountPeaks{batch}, batch.batch, batch.rows, batch.columns);
  run(ListPeaks{batch}, batch.batch, batch.rows, batch.columns);
}

template <class Value, class Run>
void run_passes(const Batch& batch, Run& run) {
  run(SumAlongY<Value>{batch}, batch.batch, batch.rows, batch.columns);
  run(Match{batch}, batch.batch, batch.rows, batch.columns);
  label(batch, run);
  run(Locate<Value>{batch}, batch.batch, 1, batch.capacity);
}

// Returns null, or why the job was refused.
template <class Half, class Run>
const char* find_peaks(const AfmgraphPeaksJob& job, Run& run) {
  const auto within = [](int value, int largest) { return value >= 1 && value <= largest; };
  if (job.batch == 0) return nullptr;
  if (!within(job.batch, kLargestBatch)) return "a batch holds at most 65,535 grids";
  if (!within(job.rows, kLargestSide) || !within(job.columns, kLargestSide)) {
    return "a grid has 1 to 8,192 pixels a side";
  }
  if (!within(job.capacity, kLargestCapacity)) return "the capacity must be from 1 to 2^24";
  if (!(job.threshold > 0 && job.threshold < 1)) return "the threshold must lie between 0 and 1";
  if (!job.grids || !job.points || !job.counts || !job.workspace) return "a pointer is null";
  if (reinterpret_cast<uintptr_t>(job.workspace) % alignof(Sums)) {
    return "the workspace must be aligned to 8 bytes";
  }
  job.half ? run_passes<Half>(Batch(job), run) : run_passes<float>(Batch(job), run);
  return nullptr;
}

}  // namespace afmgraph
