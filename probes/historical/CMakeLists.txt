# The historical module: NTRU-HRSS and SIKE, from the last liboqs that had both. It is a project
# of its own, so that nothing broken is built unless someone asks.
cmake_minimum_required(VERSION 3.18)
project(pqmeter_historical LANGUAGES C ASM)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "The historical module is for x86-64 only, as the studies were.")
endif()
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(../cmake/liboqs.cmake)
add_liboqs(liboqs VERSION 0.7.1 CRATE 0.7.1 SOURCE_VARIABLE PQMETER_HISTORICAL_SOURCE
  SHA256 c8a1ffcfd4facc90916557c0efae9a28c46e803b088d0cb32ee7b0b010555d3a
  ALGORITHMS OQS_ENABLE_KEM_sike_p434 OQS_ENABLE_KEM_ntru_hrss701)

# liboqs leaves SIKE's assembly out of a dispatched build. So the second library compiles SIKE
# again with it, and these objects take the place of the portable ones in the archive.
set(sike "${liboqs_SOURCE}/src/kem/sike/external/P434")
add_library(sike_adx OBJECT "${sike}/P434.c" "${sike}/AMD64/fp_x64_asm.S")
target_compile_definitions(sike_adx PRIVATE _AMD64_ _MULX_ _ADX_ USE_SIKEP434_ASM)
target_compile_options(sike_adx PRIVATE -w -fPIC -fvisibility=hidden)
target_link_libraries(sike_adx PRIVATE liboqs)

add_library(pqmeter-historical MODULE module.c)
add_library(pqmeter-historical-adx MODULE module.c $<TARGET_OBJECTS:sike_adx>)
foreach(module pqmeter-historical pqmeter-historical-adx)
  set_target_properties(${module} PROPERTIES PREFIX "")
  target_include_directories(${module} PRIVATE ..)
  target_compile_options(${module} PRIVATE -Wall -Wextra)
  target_link_libraries(${module} PRIVATE liboqs)
  target_link_options(${module} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--no-undefined")
endforeach()

include(s2n.cmake)
