#include "plugin.h"

#include <cstdio>
#include <new>

#include "afmgraph_peaks.h"

namespace afmgraph {

namespace {

enum Tensor { kGrid, kFrames, kPoints, kCounts };

// TensorRT reports only that a plugin failed, so the cause goes to standard error.
int32_t fail(const char* cause) {
  std::fprintf(stderr, "%s: %s\n", kName, cause);
  return -1;
}

}  // namespace

IPluginCapability* PeaksPlugin::getCapabilityInterface(PluginCapabilityType type) noexcept {
  if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
  if (type == PluginCapabilityType::kRUNTIME) return static_cast<IPluginV3OneRuntime*>(this);
  return static_cast<IPluginV3OneCore*>(this);
}

IPluginV3* PeaksPlugin::clone() noexcept { return new (std::nothrow) PeaksPlugin(settings_); }

int32_t PeaksPlugin::getOutputDataTypes(DataType* outputs, int32_t, const DataType*,
                                        int32_t) const noexcept {
  outputs[0] = DataType::kFLOAT;
  outputs[1] = DataType::kINT32;
  return 0;
}

int32_t PeaksPlugin::getOutputShapes(const DimsExprs* inputs, int32_t input_count, const DimsExprs*,
                                     int32_t, DimsExprs* outputs, int32_t,
                                     IExprBuilder& builder) noexcept {
  if (input_count != 2 || inputs[kGrid].nbDims != 4 || inputs[kFrames].nbDims != 2) {
    return fail("the inputs must be a grid (B, 20, Y, X) and frames (B, 2)");
  }
  const auto& grid = inputs[kGrid].d;
  const IDimensionExpr* pixels = builder.operation(DimensionOperation::kPROD, *grid[2], *grid[3]);
  const IDimensionExpr* capacity = builder.operation(
      DimensionOperation::kCEIL_DIV, *pixels, *builder.constant(settings_.pixels_per_point));
  outputs[0] = {3, {grid[0], capacity, builder.constant(3)}};
  outputs[1] = {2, {grid[0], builder.constant(1)}};
  return 0;
}

bool PeaksPlugin::supportsFormatCombination(int32_t position,
                                            const DynamicPluginTensorDesc* tensors, int32_t,
                                            int32_t) noexcept {
  const PluginTensorDesc& tensor = tensors[position].desc;
  if (tensor.format != TensorFormat::kLINEAR) return false;
  if (position == kGrid) return tensor.type == DataType::kFLOAT || tensor.type == DataType::kHALF;
  return tensor.type == (position == kPoints ? DataType::kFLOAT : DataType::kINT32);
}

size_t PeaksPlugin::getWorkspaceSize(const DynamicPluginTensorDesc* inputs, int32_t,
                                     const DynamicPluginTensorDesc*, int32_t) const noexcept {
  const auto& grid = inputs[kGrid].max.d;
  const int64_t capacity = (grid[2] * grid[3] - 1) / settings_.pixels_per_point + 1;
  return afmgraph_peaks_workspace(grid[0], grid[2], grid[3], capacity);
}

int32_t PeaksPlugin::onShapeChange(const PluginTensorDesc* inputs, int32_t,
                                   const PluginTensorDesc*, int32_t) noexcept {
  const auto &grid = inputs[kGrid].dims.d, &frames = inputs[kFrames].dims.d;
  if (grid[1] != AFMGRAPH_LEVELS) return fail("the grid must have 20 levels");
  if (frames[0] != grid[0] || frames[1] != 2) return fail("each grid needs one frame");
  return 0;
}

int32_t PeaksPlugin::enqueue(const PluginTensorDesc* input_types,
                             const PluginTensorDesc* output_types, const void* const* inputs,
                             void* const* outputs, void* workspace, cudaStream_t stream) noexcept {
  const PluginTensorDesc& grid = input_types[kGrid];
  AfmgraphPeaksJob job;
  job.grids = inputs[kGrid];
  job.frames = static_cast<const int32_t*>(inputs[kFrames]);
  job.points = static_cast<float*>(outputs[0]);
  job.counts = static_cast<int32_t*>(outputs[1]);
  job.workspace = workspace;
  job.batch = grid.dims.d[0];
  job.rows = grid.dims.d[2];
  job.columns = grid.dims.d[3];
  job.capacity = output_types[0].dims.d[1];
  job.half = grid.type == DataType::kHALF;
  job.threshold = settings_.threshold;
  const char* error = afmgraph_find_peaks(&job, stream);
  return error ? fail(error) : 0;
}

}  // namespace afmgraph
