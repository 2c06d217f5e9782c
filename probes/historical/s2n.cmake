# pqmeter-s2n.so: the s2n of 2021, which still has hybrid TLS 1.2 with BIKE and SIKE.

set(s2n "$ENV{PQMETER_S2N_SOURCE}")
if(NOT s2n)
  set(s2n "${PQMETER_CACHE}/s2n-0.0.4")
  file(LOCK "${s2n}.lock")
  if(NOT EXISTS "${s2n}")
    copy_from_crate(s2n-tls-sys 0.0.4 lib "${s2n}")
  endif()
  file(LOCK "${s2n}.lock" RELEASE)
endif()
find_package(OpenSSL 3.0 QUIET)
if(NOT EXISTS "${s2n}/api/s2n.h" OR NOT OPENSSL_FOUND)
  message(WARNING "Leaving out stack=s2n. It needs OpenSSL's headers, and either cargo or, in "
    "PQMETER_S2N_SOURCE, the folder lib of the crate s2n-tls-sys 0.0.4.")
  return()
endif()

file(GLOB_RECURSE s2n_sources RELATIVE "${s2n}" "${s2n}/*.c")
# P503_r1.c and sike_r1_kem.c include the rest of their folder's arithmetic.
list(FILTER s2n_sources EXCLUDE REGEX "^tests/|sike_r1/(ec_isogeny|fpx|sidh)_r1")
list(TRANSFORM s2n_sources PREPEND "${s2n}/")
add_library(s2n OBJECT ${s2n_sources})
target_include_directories(s2n SYSTEM PUBLIC "${s2n}/api" PRIVATE "${s2n}")
# Without OPENSSL_NO_ENGINE, s2n would replace the random generator of every other arm too.
target_compile_definitions(s2n PRIVATE OPENSSL_NO_ENGINE _POSIX_C_SOURCE=200809L _DEFAULT_SOURCE)
target_compile_options(s2n PRIVATE -w -O2 -fPIC -fgnu89-inline -fvisibility=hidden)
target_link_libraries(s2n PUBLIC OpenSSL::Crypto)

add_library(pqmeter-s2n MODULE s2n_module.c)
set_target_properties(pqmeter-s2n PROPERTIES PREFIX "")
target_include_directories(pqmeter-s2n PRIVATE ..)
target_compile_options(pqmeter-s2n PRIVATE -Wall -Wextra)
target_link_libraries(pqmeter-s2n PRIVATE s2n)
target_link_options(pqmeter-s2n PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/s2n_exports.map,--no-undefined")
