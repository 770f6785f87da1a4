// Sub-voxel positions, as in afmgraph/reconstruct/peaks.py.
#pragma once

#include <cmath>

#include "batch.h"

namespace afmgraph {

// One axis of the 5 × 5 × 5 patch around a best voxel. At an edge the patch is moved inwards.
struct PatchAxis {
  int best, last, centre;
  float profile[5] = {};  // the patch, summed over the other two axes

  SHARED PatchAxis(int voxel, int size)
      : best(voxel), last(size - 1), centre(clip(voxel, 2, size - 3)) {}

  SHARED int voxel(int step) const { return clip(centre + step - 2, 0, last); }

  // The logarithm of a Gaussian is a parabola a t² + b t + c, here fitted by least squares.
  SHARED double vertex() const {
    double a = 0, b = 0;
    UNROLLED
    for (int t = -2; t <= 2; ++t) {
      const double logarithm = logf(fmaxf(profile[t + 2], 1e-6f));
      a += logarithm * (t * t - 2);
      b += logarithm * t;
    }
    a /= 14;
    b /= 10;
    return a < -1e-6 ? best + clip(centre - b / (2 * a) - best, -2.0, 2.0) : best;
  }
};

template <class Value>
struct Locate {
  Batch batch;

  SHARED void operator()(int b, int, int n) const {
    float* point = batch.points + 3 * batch.place(b, n);
    if (n >= batch.counts[b]) {
      point[0] = point[1] = point[2] = 0;
      return;
    }
    const int32_t best = batch.listed[batch.place(b, n)];
    const Frame frame = batch.frame(b);
    PatchAxis x(best % batch.columns, frame.columns);
    PatchAxis y(best / batch.columns % batch.rows, frame.rows);
    PatchAxis z(best / batch.columns / batch.rows, kLevels);
    const Value* grid = batch.grid<Value>(b);
    UNROLLED
    for (int step = 0; step < 125; ++step) {
      const int k = step / 25, j = step / 5 % 5, i = step % 5;
      const float v = grid[batch.voxel(z.voxel(k), y.voxel(j), x.voxel(i))];
      z.profile[k] += v;
      y.profile[j] += v;
      x.profile[i] += v;
    }
    point[0] = float(x.vertex() * kPixelSize);
    point[1] = float(y.vertex() * kPixelSize);
    point[2] = float(z.vertex() * kLevelStep + kLowestLevel);
  }
};

}  // namespace afmgraph
