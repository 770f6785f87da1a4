// The best voxel of each 26-connected region: the paper's equation 4.
#pragma once

#include "batch.h"

namespace afmgraph {

// A lock-free union-find in which a parent is always better than its child. So there are no
// cycles, and a region's root is its best voxel, in whatever order the threads have run.
struct Forest {
  int32_t* parents;
  const float* scores;

  SHARED bool better(int32_t a, int32_t b) const {
    return scores[a] < scores[b] || (scores[a] == scores[b] && a < b);
  }

  SHARED int32_t root(int32_t voxel) const {
    int32_t parent = atomic_load(parents + voxel);
    while (parent != voxel) {
      const int32_t grandparent = atomic_load(parents + parent);
      // Only a root is ever linked, and `voxel` is none, so this shortcut cannot undo a link.
      if (grandparent != parent) atomic_store(parents + voxel, grandparent);
      voxel = parent;
      parent = grandparent;
    }
    return voxel;
  }

  SHARED void unite(int32_t a, int32_t b) const {
    for (;;) {
      a = root(a);
      b = root(b);
      if (a == b) return;
      const int32_t winner = better(a, b) ? a : b, loser = winner == a ? b : a;
      if (atomic_replace(parents + loser, loser, winner)) return;
    }
  }
};

// Joins each run of levels in a column, and then the runs that it touches in the four earlier
// columns around it. The four later ones do the same from their side.
struct Link {
  Batch batch;

  SHARED void operator()(int b, int j, int i) const {
    Levels left = batch.matches[batch.column(b, j, i)];
    const Forest forest{batch.parents + batch.first_voxel(b), batch.scores + batch.first_voxel(b)};
    while (left) {
      const int lowest = lowest_bit(left);
      const Levels run = left & ~(left + (1u << lowest));  // the carry clears one run of bits
      left &= ~run;
      const int32_t own = batch.voxel(lowest, j, i);
      unite_each(forest, own, run & (run - 1), j, i);

      for (int neighbour = 0; neighbour < 4; ++neighbour) {
        const int y = j - 1 + neighbour / 3, x = i - 1 + neighbour % 3;
        if (y < 0 || x < 0 || x >= batch.columns) continue;
        const Levels touched = batch.matches[batch.column(b, y, x)] & (run | run << 1 | run >> 1);
        unite_each(forest, own, touched & ~(touched << 1), y, x);
      }
    }
  }

  SHARED void unite_each(Forest forest, int32_t own, Levels levels, int j, int i) const {
    for (; levels; levels &= levels - 1) forest.unite(own, batch.voxel(lowest_bit(levels), j, i));
  }
};

struct ClearCounts {
  Batch batch;

  SHARED void operator()(int b, int, int j) const {
    batch.row_counts[batch.row(b, j)] = 0;
    if (j == 0) batch.counts[b] = 0;
  }
};

// The roots are the peaks.
struct CountPeaks {
  Batch batch;

  SHARED void operator()(int b, int j, int i) const {
    Levels peaks = 0;
    for (Levels left = batch.matches[batch.column(b, j, i)]; left; left &= left - 1) {
      const int k = lowest_bit(left);
      const int32_t voxel = batch.voxel(k, j, i);
      if (batch.parents[batch.first_voxel(b) + voxel] == voxel) peaks |= 1u << k;
    }
    batch.peaks[batch.column(b, j, i)] = peaks;
    if (!peaks) return;
    atomic_add(batch.row_counts + batch.row(b, j), count_bits(peaks));
    atomic_add(batch.counts + b, count_bits(peaks));
  }
};

// A peak's place in the list is the number of peaks before it, so no thread waits for another.
struct ListPeaks {
  Batch batch;

  SHARED void operator()(int b, int j, int i) const {
    Levels left = batch.peaks[batch.column(b, j, i)];
    if (!left) return;
    int n = 0;
    for (int y = 0; y < j; ++y) n += batch.row_counts[batch.row(b, y)];
    for (int x = 0; x < i; ++x) n += count_bits(batch.peaks[batch.column(b, j, x)]);
    for (; left && n < batch.capacity; left &= left - 1, ++n) {
      batch.listed[batch.place(b, n)] = batch.voxel(lowest_bit(left), j, i);
    }
  }
};

}  // namespace afmgraph
