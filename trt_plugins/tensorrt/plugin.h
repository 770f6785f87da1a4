// The peak finder as a TensorRT layer.
//
//     in:  grid (B, 20, Y, X) float32 or float16;  frames (B, 2) int32
//     out: points (B, N, 3) float32;               counts (B, 1) int32
//
// N = ceil(Y X / pixels_per_point), so the list's capacity follows the frame's area.
#pragma once

#include <NvInferRuntime.h>

#include <array>

namespace afmgraph {

using namespace nvinfer1;

constexpr char kName[] = "AfmgraphPeaks", kVersion[] = "1", kNamespace[] = "";

struct Settings {
  float threshold = 0;
  int32_t pixels_per_point = 0;

  // The fields point into this object.
  std::array<PluginField, 2> fields() const {
    return {PluginField("threshold", &threshold, PluginFieldType::kFLOAT32, 1),
            PluginField("pixels_per_point", &pixels_per_point, PluginFieldType::kINT32, 1)};
  }
};

class PeaksPlugin final : public IPluginV3,
                          public IPluginV3OneCore,
                          public IPluginV3OneBuild,
                          public IPluginV3OneRuntime {
 public:
  explicit PeaksPlugin(Settings settings) : settings_(settings) {}
  PeaksPlugin(const PeaksPlugin&) = delete;
  PeaksPlugin& operator=(const PeaksPlugin&) = delete;

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override;
  IPluginV3* clone() noexcept override;

  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return kNamespace; }

  int32_t getNbOutputs() const noexcept override { return 2; }
  int32_t getOutputDataTypes(DataType* outputs, int32_t, const DataType*,
                             int32_t) const noexcept override;
  int32_t getOutputShapes(const DimsExprs* inputs, int32_t input_count, const DimsExprs*, int32_t,
                          DimsExprs* outputs, int32_t, IExprBuilder& builder) noexcept override;
  bool supportsFormatCombination(int32_t position, const DynamicPluginTensorDesc* tensors, int32_t,
                                 int32_t) noexcept override;
  int32_t configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                          int32_t) noexcept override {
    return 0;
  }
  size_t getWorkspaceSize(const DynamicPluginTensorDesc* inputs, int32_t,
                          const DynamicPluginTensorDesc*, int32_t) const noexcept override;

  int32_t onShapeChange(const PluginTensorDesc* inputs, int32_t, const PluginTensorDesc*,
                        int32_t) noexcept override;
  int32_t enqueue(const PluginTensorDesc* input_types, const PluginTensorDesc* output_types,
                  const void* const* inputs, void* const* outputs, void* workspace,
                  cudaStream_t stream) noexcept override;
  IPluginV3* attachToContext(IPluginResourceContext*) noexcept override { return clone(); }
  const PluginFieldCollection* getFieldsToSerialize() noexcept override { return &collection_; }

 private:
  const Settings settings_;
  const std::array<PluginField, 2> fields_ = settings_.fields();
  const PluginFieldCollection collection_{int32_t(fields_.size()), fields_.data()};
};

}  // namespace afmgraph
