# Fetches and builds liboqs once for each version, set of options and compiler, in a cache that
# all build folders share. It is always static and from source: an installed copy may lack the
# CPU dispatch, and the linker's --wrap cannot reach into a shared library.

if(NOT "$ENV{PQMETER_CACHE}" STREQUAL "")
  get_filename_component(PQMETER_CACHE "$ENV{PQMETER_CACHE}" ABSOLUTE)
elseif(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(PQMETER_CACHE "$ENV{XDG_CACHE_HOME}/pqmeter")
elseif(NOT "$ENV{HOME}" STREQUAL "")
  set(PQMETER_CACHE "$ENV{HOME}/.cache/pqmeter")
else()
  set(PQMETER_CACHE "${CMAKE_BINARY_DIR}/cache")
endif()

# Copies one folder of a crate, if cargo can fetch it. The makers of liboqs and of s2n each publish
# a crate that holds their whole C source. No Rust is compiled.
function(copy_from_crate crate crate_version folder destination)
  find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
  if(NOT CARGO)
    return()
  endif()
  set(scratch "${destination}.crate")
  file(WRITE "${scratch}/src/lib.rs" "")
  file(WRITE "${scratch}/Cargo.toml"
    "[package]\nname = \"fetch\"\nversion = \"0.0.0\"\n[workspace]\n[dependencies]\n"
    "${crate} = { version = \"=${crate_version}\", default-features = false }\n")
  execute_process(COMMAND "${CARGO}" metadata --quiet --format-version 1
    WORKING_DIRECTORY "${scratch}" OUTPUT_VARIABLE metadata ERROR_VARIABLE problem)
  if(metadata MATCHES "\"manifest_path\":\"([^\"]*/${crate}[^\"/]*)/Cargo.toml\"")
    file(COPY "${CMAKE_MATCH_1}/${folder}" DESTINATION "${scratch}")
    file(RENAME "${scratch}/${folder}" "${destination}")
  else()
    message(STATUS "cargo could not fetch ${crate} ${crate_version}: ${problem}")
  endif()
  file(REMOVE_RECURSE "${scratch}")
endfunction()

function(_liboqs_from_release version sha256 variable destination)
  set(url "https://github.com/open-quantum-safe/liboqs/archive/refs/tags/${version}.tar.gz")
  set(scratch "${destination}.release")
  file(DOWNLOAD "${url}" "${scratch}/liboqs.tar.gz" STATUS status TLS_VERIFY ON
    INACTIVITY_TIMEOUT 60)
  if(NOT status MATCHES "^0;")
    message(FATAL_ERROR "Cannot download ${url} (${status}). Unpack liboqs ${version} "
      "somewhere and set the environment variable ${variable} to that folder.")
  endif()
  file(SHA256 "${scratch}/liboqs.tar.gz" found)
  if(NOT found STREQUAL sha256)
    message(FATAL_ERROR "${url} has the SHA-256 ${found}, not ${sha256}. Unpack a copy that "
      "you trust and set the environment variable ${variable} to that folder.")
  endif()
  file(ARCHIVE_EXTRACT INPUT "${scratch}/liboqs.tar.gz" DESTINATION "${scratch}")
  file(RENAME "${scratch}/liboqs-${version}" "${destination}")
  file(REMOVE_RECURSE "${scratch}")
endfunction()

function(_liboqs_run log)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE failed OUTPUT_FILE "${log}" ERROR_FILE "${log}")
  if(failed)
    file(READ "${log}" output)
    message(FATAL_ERROR "${output}\nBuilding liboqs failed. The output above is also in ${log}.")
  endif()
endfunction()

# Defines the imported library NAME, and sets NAME_SOURCE to liboqs's source folder.
# SOURCE_VARIABLE names the CMake or environment variable through which a user gives that folder.
function(add_liboqs name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "VERSION;CRATE;SHA256;SOURCE_VARIABLE" "ALGORITHMS")
  set(source "${${arg_SOURCE_VARIABLE}}")
  if(NOT source)
    set(source "$ENV{${arg_SOURCE_VARIABLE}}")
  endif()
  if(source AND NOT EXISTS "${source}/src/oqs.h")
    message(FATAL_ERROR "${arg_SOURCE_VARIABLE} is ${source}, which is not liboqs's source. "
      "Name the folder that holds its CMakeLists.txt.")
  endif()

  # Without OpenSSL, so that one build serves every OpenSSL. -w disarms its -Werror, which
  # compilers newer than the release would trip.
  set(options -DOQS_DIST_BUILD=ON -DOQS_BUILD_ONLY_LIB=ON -DOQS_USE_OPENSSL=OFF
    -DBUILD_SHARED_LIBS=OFF -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_C_FLAGS=-w)
  if(CMAKE_CROSSCOMPILING)
    foreach(variable TOOLCHAIN_FILE SYSTEM_NAME SYSTEM_PROCESSOR SYSROOT C_COMPILER_TARGET)
      if(CMAKE_${variable})
        list(APPEND options "-DCMAKE_${variable}=${CMAKE_${variable}}")
      endif()
    endforeach()
  endif()
  # The sanitizer build names the usual compiler here, to test the very library that users get.
  set(compiler "${CMAKE_C_COMPILER}")
  if(PQMETER_LIBOQS_COMPILER)
    set(compiler "${PQMETER_LIBOQS_COMPILER}")
  endif()
  get_filename_component(real_compiler "${compiler}" REALPATH)
  execute_process(COMMAND "${compiler}" --version OUTPUT_VARIABLE compiler_version)
  string(REGEX MATCH "[0-9][^\n]*" compiler_version "${compiler_version}")
  string(JOIN " " key "${source}" "${arg_ALGORITHMS}" "${options}" "${real_compiler}"
    "${compiler_version}")
  string(SHA256 key "${key}")
  string(SUBSTRING "${key}" 0 12 key)
  set(home "${PQMETER_CACHE}/liboqs-${arg_VERSION}")
  set(prefix "${home}/${key}")

  file(MAKE_DIRECTORY "${home}")
  file(LOCK "${home}/lock" GUARD FUNCTION)
  if(NOT source)
    set(source "${home}/source")
    if(NOT EXISTS "${source}")
      message(STATUS "Fetching liboqs ${arg_VERSION}")
      copy_from_crate(oqs-sys ${arg_CRATE} liboqs "${source}")
    endif()
    if(NOT EXISTS "${source}")
      _liboqs_from_release(${arg_VERSION} ${arg_SHA256} ${arg_SOURCE_VARIABLE} "${source}")
    endif()
  endif()
  if(NOT EXISTS "${prefix}/complete")
    message(STATUS "Building liboqs ${arg_VERSION} in ${prefix}, once")
    file(REMOVE_RECURSE "${prefix}")
    # A list survives in a file, where on a command line it would be split.
    file(WRITE "${prefix}/settings.cmake"
      "set(OQS_MINIMAL_BUILD \"${arg_ALGORITHMS}\" CACHE STRING \"\")\n")
    cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
    set(log "${prefix}/build.log")
    _liboqs_run("${log}" "${CMAKE_COMMAND}" -S "${source}" -B "${prefix}/build"
      -G "${CMAKE_GENERATOR}" -C "${prefix}/settings.cmake" ${options}
      "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" "-DCMAKE_C_COMPILER=${compiler}"
      "-DCMAKE_INSTALL_PREFIX=${prefix}")
    _liboqs_run("${log}" "${CMAKE_COMMAND}" -E env --unset=DESTDIR
      "${CMAKE_COMMAND}" --build "${prefix}/build" --parallel ${cores} --target install)
    file(REMOVE_RECURSE "${prefix}/build")
    file(TOUCH "${prefix}/complete")
  endif()

  add_library(${name} STATIC IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/liboqs.a"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_OPTIONS "LINKER:--wrap=OQS_CPU_has_extension,-z,noexecstack")
  set(${name}_SOURCE "${source}" PARENT_SCOPE)
endfunction()
