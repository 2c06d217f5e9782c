# The C programs. This works alone (cmake -B build && cmake --build build && cmake --install build)
# and under scikit-build-core, which puts them beside the Python commands.
cmake_minimum_required(VERSION 3.18)
project(pqmeter VERSION 0.3.0 LANGUAGES C)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "pqmeter's C programs need Linux, for epoll and TCP_INFO.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

enable_testing()
add_subdirectory(probes)

if(SKBUILD)
  install(DIRECTORY migrations dashboards DESTINATION pqmeter_data PATTERN __pycache__ EXCLUDE)
endif()
