// The few operations that are spelled differently on the host and on the device.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define SHARED __host__ __device__ __forceinline__
#else
#define SHARED inline
#endif

// A loop over a small array must be unrolled, or the array leaves the registers.
#ifdef __CUDA_ARCH__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED
#endif

namespace afmgraph {

#ifdef __CUDA_ARCH__

SHARED int count_bits(uint32_t bits) { return __popc(bits); }
SHARED int lowest_bit(uint32_t bits) { return __ffs(bits) - 1; }
SHARED int32_t atomic_load(const int32_t* place) {
  return *static_cast<const volatile int32_t*>(place);
}
SHARED void atomic_store(int32_t* place, int32_t value) {
  *static_cast<volatile int32_t*>(place) = value;
}
SHARED void atomic_add(int32_t* place, int32_t value) { atomicAdd(place, value); }
SHARED bool atomic_replace(int32_t* place, int32_t expected, int32_t value) {
  return atomicCAS(place, expected, value) == expected;
}

#else

SHARED int count_bits(uint32_t bits) { return __builtin_popcount(bits); }
SHARED int lowest_bit(uint32_t bits) { return __builtin_ctz(bits); }
SHARED int32_t atomic_load(const int32_t* place) {
  return __atomic_load_n(place, __ATOMIC_RELAXED);
}
SHARED void atomic_store(int32_t* place, int32_t value) {
  __atomic_store_n(place, value, __ATOMIC_RELAXED);
}
SHARED void atomic_add(int32_t* place, int32_t value) {
  __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}
SHARED bool atomic_replace(int32_t* place, int32_t expected, int32_t value) {
  return __atomic_compare_exchange_n(place, &expected, value, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}

#endif

// As NumPy's: `high` wins where the limits cross.
template <class T>
SHARED T clip(T value, T low, T high) {
  const T raised = value < low ? low : value;
  return raised > high ? high : raised;
}

}  // namespace afmgraph
