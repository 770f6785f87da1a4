// A job's arrays, and where each voxel lies in them.
#pragma once

#include "afmgraph_peaks.h"
#include "portable.h"

namespace afmgraph {

// As in afmgraph/grid.py; lengths in Å.
constexpr int kLevels = AFMGRAPH_LEVELS;
constexpr double kPixelSize = 0.125, kLevelStep = 0.1, kLowestLevel = -1.5, kSigma = 0.25;

// A column is the voxels of all levels at one pixel. Bit k stands for its level k.
using Levels = uint32_t;
static_assert(kLevels < 32);

struct alignas(8) Sums {
  float squares;   // Σv²
  float products;  // Σvt
};

struct Frame {
  int rows, columns;
  SHARED bool holds(int j, int i) const { return j < rows && i < columns; }
};

struct Batch : AfmgraphPeaksJob {
  Sums* sums;           // for each voxel
  float* scores;        // for each voxel; set only where it matches
  int32_t* parents;     // likewise: a better voxel of its region, or itself
  Levels* matches;      // for each column
  Levels* peaks;        // for each column
  int32_t* row_counts;  // for each row
  int32_t* listed;      // for each place in `points`: its voxel
  size_t workspace_size = 0;

  explicit Batch(const AfmgraphPeaksJob& job) : AfmgraphPeaksJob(job) {
    const size_t all_rows = size_t(batch) * rows, all_columns = all_rows * columns;
    take(sums, all_columns * kLevels);
    take(scores, all_columns * kLevels);
    take(parents, all_columns * kLevels);
    take(matches, all_columns);
    take(peaks, all_columns);
    take(row_counts, all_rows);
    take(listed, size_t(batch) * capacity);
  }

  // Voxels are numbered within their own grid, which starts at first_voxel(b).
  SHARED int32_t voxel(int k, int j, int i) const { return (k * rows + j) * columns + i; }
  SHARED size_t first_voxel(int b) const { return size_t(b) * kLevels * rows * columns; }
  SHARED size_t row(int b, int j) const { return size_t(b) * rows + j; }
  SHARED size_t column(int b, int j, int i) const { return row(b, j) * columns + i; }
  SHARED size_t place(int b, int n) const { return size_t(b) * capacity + n; }

  SHARED Frame frame(int b) const {
    if (!frames) return {rows, columns};
    return {clip(frames[2 * b], 0, rows), clip(frames[2 * b + 1], 0, columns)};
  }

  template <class Value>
  SHARED const Value* grid(int b) const {
    return static_cast<const Value*>(grids) + first_voxel(b);
  }

 private:
  template <class T>
  void take(T*& array, size_t count) {
    array = reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(workspace) + workspace_size);
    workspace_size += count * sizeof(T);
  }
};

}  // namespace afmgraph
