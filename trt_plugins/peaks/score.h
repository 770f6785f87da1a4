// Where a grid v looks like the template t of one peak: the paper's equations 2 and 3.
//
//     S = Σ(v - t)² / Σt² = 1 + (Σv² - 2 Σvt) / Σt²
//
// Each sum is separable, and runs over the voxels of the frame within 3σ.
#pragma once

#include <cmath>

#include "batch.h"

namespace afmgraph {

// One axis of the template.
template <int Reach>
struct Profile {
  float weights[2 * Reach + 1];

  explicit Profile(double step) {
    for (int d = -Reach; d <= Reach; ++d) {
      weights[d + Reach] = float(std::exp(-0.5 * std::pow(d * step / kSigma, 2)));
    }
  }

  // Calls visit(neighbour, weight) for each neighbour of `centre` from 0 to size - 1.
  template <class Visit>
  SHARED void around(int centre, int size, Visit visit) const {
    UNROLLED
    for (int d = -Reach; d <= Reach; ++d) {
      if (centre + d >= 0 && centre + d < size) visit(centre + d, weights[d + Reach]);
    }
  }

  SHARED float sum_of_squares(int centre, int size) const {
    float sum = 0;
    around(centre, size, [&](int, float t) { sum += t * t; });
    return sum;
  }
};

using Lateral = Profile<int(3 * kSigma / kPixelSize)>;
using Vertical = Profile<int(3 * kSigma / kLevelStep)>;

template <class Value>
struct SumAlongY {
  Batch batch;
  Lateral lateral{kPixelSize};

  SHARED void operator()(int b, int j, int i) const {
    const Frame frame = batch.frame(b);
    if (!frame.holds(j, i)) return;
    const Value* grid = batch.grid<Value>(b);
    Sums sums[kLevels] = {};
    lateral.around(j, frame.rows, [&](int y, float t) {
      UNROLLED
      for (int k = 0; k < kLevels; ++k) {
        const float v = grid[batch.voxel(k, y, i)];
        sums[k].squares += v * v;
        sums[k].products += v * t;
      }
    });
    UNROLLED
    for (int k = 0; k < kLevels; ++k) {
      batch.sums[batch.first_voxel(b) + batch.voxel(k, j, i)] = sums[k];
    }
  }
};

// Finishes the sums along x and z. Each voxel that matches starts as a region of its own.
struct Match {
  Batch batch;
  Lateral lateral{kPixelSize};
  Vertical vertical{kLevelStep};

  SHARED void operator()(int b, int j, int i) const {
    const Frame frame = batch.frame(b);
    batch.matches[batch.column(b, j, i)] = frame.holds(j, i) ? match(b, j, i, frame) : 0;
  }

  SHARED Levels match(int b, int j, int i, Frame frame) const {
    const size_t first = batch.first_voxel(b);
    Sums planes[kLevels] = {};
    lateral.around(i, frame.columns, [&](int x, float t) {
      UNROLLED
      for (int k = 0; k < kLevels; ++k) {
        add(planes[k], batch.sums[first + batch.voxel(k, j, x)], t);
      }
    });

    const float in_plane =
        lateral.sum_of_squares(j, frame.rows) * lateral.sum_of_squares(i, frame.columns);
    Levels matches = 0;
    UNROLLED
    for (int k = 0; k < kLevels; ++k) {
      Sums sums = {};
      vertical.around(k, kLevels, [&](int z, float t) { add(sums, planes[z], t); });
      const float norm = in_plane * vertical.sum_of_squares(k, kLevels);
      const float score = 1 + (sums.squares - 2 * sums.products) / norm;
      if (score < batch.threshold) {
        const int32_t voxel = batch.voxel(k, j, i);
        batch.scores[first + voxel] = score;
        batch.parents[first + voxel] = voxel;
        matches |= 1u << k;
      }
    }
    return matches;
  }

  SHARED static void add(Sums& total, Sums part, float t) {
    total.squares += part.squares;
    total.products += part.products * t;
  }
};

}  // namespace afmgraph
