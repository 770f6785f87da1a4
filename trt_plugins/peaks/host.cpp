// Runs each pass as a loop, so that the kernels can be checked without a GPU.

#include <cstring>

#include "passes.h"

namespace {

// IEEE binary16, for which C++17 has no type.
struct Half {
  uint16_t bits;

  operator float() const {
    uint32_t wide = (bits & 0x8000u) << 16 | (bits & 0x7fffu) << 13;
    if ((bits & 0x7c00) == 0x7c00) wide |= 0x7f800000;  // infinite or NaN
    float value;
    std::memcpy(&value, &wide, sizeof value);
    return value * 0x1p112f;  // the exponents' biases are 127 and 15
  }
};

}  // namespace

const char* afmgraph_find_peaks(const AfmgraphPeaksJob* job, void*) {
  auto in_order = [](const auto& pass, int batch, int rows, int columns) {
    for (int b = 0; b < batch; ++b) {
      for (int j = 0; j < rows; ++j) {
        for (int i = 0; i < columns; ++i) pass(b, j, i);
      }
    }
  };
  return afmgraph::find_peaks<Half>(*job, in_order);
}
