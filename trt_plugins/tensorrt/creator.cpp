// Makes the plugin from an ONNX node's attributes or an engine's stored fields.

#include <cstdio>
#include <cstring>
#include <new>

#include "plugin.h"

namespace afmgraph {

namespace {

// Leaves `value` alone unless one of the `given` fields has the name and type of `wanted`.
template <class T>
void read(const PluginFieldCollection& given, const PluginField& wanted, T& value) {
  for (int32_t n = 0; n < given.nbFields; ++n) {
    const PluginField& field = given.fields[n];
    if (field.name && field.data && !std::strcmp(field.name, wanted.name) &&
        field.type == wanted.type && field.length == 1) {
      std::memcpy(&value, field.data, sizeof value);  // a stored field need not be aligned
    }
  }
}

class PeaksCreator final : public IPluginCreatorV3One {
 public:
  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return kNamespace; }
  const PluginFieldCollection* getFieldNames() noexcept override { return &collection_; }

  IPluginV3* createPlugin(const char*, const PluginFieldCollection* given,
                          TensorRTPhase) noexcept override {
    Settings settings;
    if (given) {
      read(*given, fields_[0], settings.threshold);
      read(*given, fields_[1], settings.pixels_per_point);
    }
    if (settings.threshold > 0 && settings.threshold < 1 && settings.pixels_per_point > 0) {
      return new (std::nothrow) PeaksPlugin(settings);
    }
    std::fprintf(stderr,
                 "%s needs a float32 threshold between 0 and 1, and an int32 pixels_per_point "
                 "above 0\n",
                 kName);
    return nullptr;
  }

 private:
  const Settings unset_{};
  const std::array<PluginField, 2> fields_ = unset_.fields();
  const PluginFieldCollection collection_{int32_t(fields_.size()), fields_.data()};
};

// Triton loads a plugin with a plain dlopen, so the library has to register itself.
REGISTER_TENSORRT_PLUGIN(PeaksCreator);

}  // namespace

}  // namespace afmgraph
