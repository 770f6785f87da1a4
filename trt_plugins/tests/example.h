// A job whose arrays have exactly the sizes that the interface promises.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "afmgraph_peaks.h"

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "Failed: %s\n", what);
  std::exit(1);
}

struct Example {
  AfmgraphPeaksJob job = {};
  std::vector<float> grids, points;
  std::vector<int32_t> frames, counts;
  std::vector<char> workspace;

  // Random peaks, some of them touching or cut by an edge. Odd seeds overflow the capacity.
  explicit Example(unsigned seed) {
    std::mt19937 random(seed);
    const int batch = job.batch = 3;
    const int rows = job.rows = 1 + random() % 40, columns = job.columns = 24 + random() % 20;
    job.capacity = seed % 2 ? 1 : 40;
    job.threshold = 0.7f;
    // The last frame is impossible, and must do no harm.
    frames = {rows, columns, int(random() % (rows + 1)), columns / 2, rows + 9, -columns};

    grids.resize(batch * AFMGRAPH_LEVELS * rows * columns);
    const int size = grids.size() / batch;
    for (int peak = 0; peak < (2 + rows / 6) * batch; ++peak) {
      const int z = random() % AFMGRAPH_LEVELS, y = random() % rows, x = random() % columns;
      for (int n = 0; n < size; ++n) {
        const int k = n / columns / rows - z, j = n / columns % rows - y, i = n % columns - x;
        float& value = grids[peak % batch * size + n];
        value = std::fmax(value, std::exp(-0.08f * k * k - 0.125f * (j * j + i * i)));
      }
    }
    points.resize(batch * job.capacity * 3, NAN);
    counts.resize(batch, -1);
    workspace.resize(afmgraph_peaks_workspace(batch, rows, columns, job.capacity), 0x7f);
    job.grids = grids.data();
    job.frames = frames.data();
    job.points = points.data();
    job.counts = counts.data();
    job.workspace = workspace.data();
  }
};
