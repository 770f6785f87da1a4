// Runs the passes as a GPU might, in any order and on several threads, under the sanitizers.

#include <algorithm>
#include <numeric>
#include <thread>
#include <tuple>

#include "example.h"
#include "passes.h"

using namespace afmgraph;

struct Shuffled {
  unsigned seed, threads;

  template <class Pass>
  void operator()(const Pass& pass, int batch, int rows, int columns) const {
    std::vector<int> order(batch * rows * columns);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(seed));
    std::vector<std::thread> running;
    for (unsigned first = 0; first < threads; ++first) {
      running.emplace_back([&, first] {
        for (size_t n = first; n < order.size(); n += threads) {
          pass(order[n] / columns / rows, order[n] / columns % rows, order[n] % columns);
        }
      });
    }
    for (std::thread& thread : running) thread.join();
  }
};

void order_changes_nothing(unsigned seed) {
  Example first(seed), second(seed);
  Shuffled alone{1, 1}, together{2, 4};
  require(!find_peaks<float>(first.job, alone), "the job is accepted");
  find_peaks<float>(second.job, together);
  require(first.counts[0] > 0 && first.counts[2] == 0, "peaks lie in the frames only");
  require(first.counts == second.counts && first.points == second.points, "any order gives this");
}

// The best voxels of the first grid, in the list's order, by flood fill.
std::vector<int32_t> flood(const Batch& batch, std::vector<bool> open) {
  const auto index = [&](int v) {
    return std::tuple(v / batch.columns % batch.rows, v % batch.columns,
                      v / batch.columns / batch.rows);
  };
  std::vector<int32_t> found;
  for (int start = 0; start < int(open.size()); ++start) {
    if (!open[start]) continue;
    std::vector<int32_t> region = {start};
    open[start] = false;
    for (size_t n = 0; n < region.size(); ++n) {
      const auto [j, i, k] = index(region[n]);
      for (int d = 0; d < 27; ++d) {
        const int next = batch.voxel(clip(k + d / 9 - 1, 0, kLevels - 1),
                                     clip(j + d / 3 % 3 - 1, 0, batch.rows - 1),
                                     clip(i + d % 3 - 1, 0, batch.columns - 1));
        if (open[next]) region.push_back(next);
        open[next] = false;
      }
    }
    found.push_back(*std::min_element(region.begin(), region.end(), [&](int a, int b) {
      return std::pair(batch.scores[a], a) < std::pair(batch.scores[b], b);
    }));
  }
  std::sort(found.begin(), found.end(), [&](int a, int b) { return index(a) < index(b); });
  return found;
}

// No grid gives regions as tangled as random voxels do, nor as many equal scores.
void regions_are_those_of_a_flood_fill(unsigned seed) {
  Example example(seed);
  AfmgraphPeaksJob job = example.job;
  job.batch = 1;
  job.capacity = job.rows * job.columns * kLevels;
  std::vector<char> workspace(afmgraph_peaks_workspace(1, job.rows, job.columns, job.capacity));
  job.workspace = workspace.data();
  const Batch batch(job);

  std::mt19937 random(seed);
  std::vector<bool> matches(job.capacity);
  for (int voxel = 0; voxel < job.capacity; ++voxel) {
    // Regions start to span the grid when a tenth of the voxels match.
    matches[voxel] = random() % 100 < 2 + 4 * (seed % 8);
    batch.matches[voxel % (job.rows * job.columns)] |= matches[voxel]
                                                       << voxel / (job.rows * job.columns);
    batch.scores[voxel] = random() % 4;
    batch.parents[voxel] = voxel;
  }
  Shuffled together{seed, 4};
  label(batch, together);
  require(std::vector(batch.listed, batch.listed + job.counts[0]) == flood(batch, matches),
          "each region gives its best voxel");
}

int main() {
  for (unsigned seed = 0; seed < 24; ++seed) {
    order_changes_nothing(seed);
    regions_are_those_of_a_flood_fill(seed);
  }
}
