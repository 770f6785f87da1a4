// Loads the plugin as Triton does, and asks TensorRT's own registry for it. It needs no GPU.

#include <NvInferRuntime.h>
#include <dlfcn.h>

#include <memory>
#include <string>

#include "example.h"

using namespace nvinfer1;
using Plugin = std::unique_ptr<IPluginV3>;

IPluginCreatorV3One* creator() {
  return static_cast<IPluginCreatorV3One*>(
      getPluginRegistry()->getCreator("AfmgraphPeaks", "1", ""));
}

Plugin create(float threshold, int32_t pixels, PluginFieldType type = PluginFieldType::kINT32) {
  const PluginField fields[] = {{"pixels_per_point", &pixels, type, 1},
                                {"threshold", &threshold, PluginFieldType::kFLOAT32, 1}};
  const PluginFieldCollection given{2, fields};
  return Plugin(creator()->createPlugin("peaks", &given, TensorRTPhase::kBUILD));
}

IPluginV3OneBuild* at_build(const Plugin& plugin) {
  return static_cast<IPluginV3OneBuild*>(
      plugin->getCapabilityInterface(PluginCapabilityType::kBUILD));
}

IPluginV3OneRuntime* at_runtime(const Plugin& plugin) {
  return static_cast<IPluginV3OneRuntime*>(
      plugin->getCapabilityInterface(PluginCapabilityType::kRUNTIME));
}

void fields_survive_an_engine() {
  Plugin plugin(create(0.65f, 48)->clone());
  const PluginFieldCollection* stored = at_runtime(plugin)->getFieldsToSerialize();
  plugin.reset(creator()->createPlugin("peaks", stored, TensorRTPhase::kRUNTIME));
  plugin.reset(at_runtime(plugin)->attachToContext(nullptr));

  stored = at_runtime(plugin)->getFieldsToSerialize();
  require(stored->nbFields == 2 && creator()->getFieldNames()->nbFields == 2, "two fields");
  const PluginField &first = stored->fields[0], &second = stored->fields[1];
  require(first.name == std::string("threshold") && *static_cast<const float*>(first.data) == 0.65f,
          "the threshold survives");
  require(*static_cast<const int32_t*>(second.data) == 48, "pixels_per_point survives");
}

void bad_fields_are_refused() {
  require(!create(1, 32) && !create(NAN, 32) && !create(0.7f, 0), "values are checked");
  require(!create(0.7f, 32, PluginFieldType::kFLOAT32), "types are checked");
  require(!creator()->createPlugin("peaks", nullptr, TensorRTPhase::kBUILD), "fields are needed");
}

void tensors_are_as_documented() {
  const Plugin plugin = create(0.7f, 48);
  IPluginV3OneBuild* build = at_build(plugin);
  DataType types[] = {DataType::kHALF, DataType::kINT32, {}, {}};
  require(build->getNbOutputs() == 2 && !build->getOutputDataTypes(types + 2, 2, types, 2) &&
              types[2] == DataType::kFLOAT && types[3] == DataType::kINT32,
          "the outputs are float32 and int32");

  DynamicPluginTensorDesc tensors[4] = {};
  for (int n = 0; n < 4; ++n) {
    const auto supports = [&](DataType type, TensorFormat format) {
      tensors[n].desc.type = type;
      tensors[n].desc.format = format;
      return build->supportsFormatCombination(n, tensors, 2, 2);
    };
    require(supports(DataType::kHALF, TensorFormat::kLINEAR) == (n == 0), "only the grid is half");
    require(!supports(types[n], TensorFormat::kCHW32), "other layouts are refused");
    require(supports(types[n], TensorFormat::kLINEAR), "the plain layout is taken");
  }

  tensors[0].max = {4, {8, 20, 256, 128}};
  require(build->getWorkspaceSize(tensors, 2, tensors + 2, 2) ==
              afmgraph_peaks_workspace(8, 256, 128, 683),
          "the workspace suits the profile's largest shape");

  PluginTensorDesc inputs[2] = {};
  inputs[1].dims = {2, {3, 2}};
  for (int levels : {20, 19}) {
    inputs[0].dims = {4, {3, levels, 16, 16}};
    require(!at_runtime(plugin)->onShapeChange(inputs, 2, nullptr, 0) == (levels == 20),
            "a grid has 20 levels");
  }
}

int main() {
  require(!creator(), "the plugin is unknown before it is loaded");
  require(dlopen(PLUGIN_PATH, RTLD_NOW | RTLD_LOCAL), "the library loads");
  require(creator(), "the library registers its plugin");
  fields_survive_an_engine();
  bad_fields_are_refused();
  tensors_are_as_documented();
}
