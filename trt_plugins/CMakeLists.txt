# Builds whatever the machine has the tools for. See docs/gpu.md.
cmake_minimum_required(VERSION 3.24)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "The GPUs to compile for")
set(TENSORRT_INCLUDE_DIR "" CACHE PATH "The folder of NvInferRuntime.h, to build the plugin")
project(afmgraph_plugins CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
# Both peak finders have the same symbols, and one process may load both.
add_link_options(LINKER:-Bsymbolic LINKER:--no-undefined)
include_directories(include peaks)

add_library(workspace OBJECT peaks/workspace.cpp)
add_library(afmgraph_peaks_cpu SHARED peaks/host.cpp)
target_link_libraries(afmgraph_peaks_cpu PRIVATE workspace)

set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
add_executable(test_on_host EXCLUDE_FROM_ALL tests/on_host.cpp)
target_compile_options(test_on_host PRIVATE -O1 ${SANITIZERS})
target_link_libraries(test_on_host PRIVATE workspace -pthread ${SANITIZERS})

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  if(TENSORRT_INCLUDE_DIR)
    message(FATAL_ERROR "The TensorRT plugin needs nvcc. Put it on PATH.")
  endif()
  message(WARNING "nvcc is not on PATH, so only the peak finder for the CPU is built.")
  return()
endif()

enable_language(CUDA)
include_directories(SYSTEM ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
add_library(kernels OBJECT peaks/device.cu)
target_compile_options(kernels PRIVATE -lineinfo)
add_library(afmgraph_peaks_cuda SHARED)
target_link_libraries(afmgraph_peaks_cuda PRIVATE kernels workspace)

add_executable(test_on_device EXCLUDE_FROM_ALL tests/on_device.cpp)
target_link_libraries(test_on_device PRIVATE kernels workspace)

if(TENSORRT_INCLUDE_DIR)
  # NVIDIA's wheels have the library under its versioned name only.
  find_library(TENSORRT_LIBRARY NAMES nvinfer libnvinfer.so.11 libnvinfer.so.10
               HINTS ${TENSORRT_INCLUDE_DIR}/../lib REQUIRED)
  include_directories(SYSTEM ${TENSORRT_INCLUDE_DIR})
  add_library(afmgraph_tensorrt SHARED tensorrt/plugin.cpp tensorrt/creator.cpp)
  target_link_libraries(afmgraph_tensorrt PRIVATE kernels workspace ${TENSORRT_LIBRARY})

  add_executable(test_in_registry EXCLUDE_FROM_ALL tests/in_registry.cpp)
  add_dependencies(test_in_registry afmgraph_tensorrt)
  target_compile_definitions(test_in_registry PRIVATE
                             PLUGIN_PATH="$<TARGET_FILE:afmgraph_tensorrt>")
  target_link_libraries(test_in_registry PRIVATE workspace ${TENSORRT_LIBRARY} ${CMAKE_DL_LIBS})
endif()
