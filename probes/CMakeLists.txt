option(PQMETER_CHECKS "Build everything under sanitizers, with the C tests and fuzz targets" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -fstack-protector-strong)
add_compile_definitions(_GNU_SOURCE PQMETER_VERSION="${PROJECT_VERSION}")
if(PQMETER_CHECKS)
  add_compile_options(-Werror -g -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/openssl.cmake)
include(cmake/liboqs.cmake)
find_package(Threads REQUIRED)
add_liboqs(liboqs VERSION 0.13.0 CRATE 0.11.0 SOURCE_VARIABLE PQMETER_LIBOQS_SOURCE
  SHA256 789e9b56bcb6b582467ccaf5cdb5ab85236b0c1007d30c606798fa8905152887
  ALGORITHMS KEM_ml_kem_512 KEM_ml_kem_768 KEM_ml_kem_1024 KEM_kyber_768 KEM_bike_l1 KEM_bike_l3
    KEM_frodokem_640_aes KEM_frodokem_640_shake KEM_frodokem_976_aes KEM_ntruprime_sntrup761
    KEM_ntruprime_sntrup761_avx2 # liboqs adds the other algorithms' assembly by itself
    SIG_falcon_512 SIG_falcon_1024)

# Every source but the programs' main.c is in one archive, from which each takes what it needs.
file(GLOB sources CONFIGURE_DEPENDS
  program/*.c record/*.c output/*.c crypto/*.c wire/*.c probe/*.c server/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(instrument STATIC ${sources})
target_include_directories(instrument PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}"
  "${PROJECT_SOURCE_DIR}/analysis/pqmeter_analysis/model") # the .def tables
target_link_libraries(instrument PUBLIC liboqs OpenSSL::SSL Threads::Threads ${CMAKE_DL_LIBS} m)

# These libraries are loaded when a flag asks for them, so the build needs only their headers.
foreach(header librdkafka/rdkafka.h curl/curl.h maxminddb.h)
  get_filename_component(library "${header}" NAME_WE)
  string(TOUPPER "${library}" library)
  find_path(${library}_INCLUDE_DIR "${header}")
  if(${library}_INCLUDE_DIR)
    target_compile_definitions(instrument PRIVATE HAVE_${library})
    target_include_directories(instrument SYSTEM PRIVATE "${${library}_INCLUDE_DIR}")
  else()
    message(STATUS "No ${header}: the flag that needs it will say what to install")
  endif()
endforeach()

if(SKBUILD)
  set(destination "${SKBUILD_SCRIPTS_DIR}")
else()
  include(GNUInstallDirs)
  set(destination "${CMAKE_INSTALL_BINDIR}")
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
foreach(program probe server certs)
  add_executable(pqmeter-${program} ${program}/main.c)
  target_link_libraries(pqmeter-${program} PRIVATE instrument)
  # The RPATH names OpenSSL's folder, unless that is the system's.
  set_target_properties(pqmeter-${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS pqmeter-${program} RUNTIME DESTINATION "${destination}" COMPONENT ${program})
endforeach()

include(cmake/link.cmake)
include(tap/tap.cmake OPTIONAL)

add_executable(pqmeter-probe-unrecorded EXCLUDE_FROM_ALL probe/main.c tests/unrecorded.c)
target_link_libraries(pqmeter-probe-unrecorded PRIVATE instrument)
foreach(function output_open output_write trace_attach trace_conclude tcp_info_read)
  target_link_options(pqmeter-probe-unrecorded PRIVATE "LINKER:--wrap=${function}")
endforeach()

if(PQMETER_CHECKS)
  include(cmake/checks.cmake)
endif()
