#include "batch.h"

size_t afmgraph_peaks_workspace(int32_t batch, int32_t rows, int32_t columns, int32_t capacity) {
  AfmgraphPeaksJob job = {};
  job.batch = batch;
  job.rows = rows;
  job.columns = columns;
  job.capacity = capacity;
  return afmgraph::Batch(job).workspace_size;
}
