# `quick_grpc` is gRPC for short-lived programs. Loading its fifty shared libraries takes longer
# than the rest of a query, so it is linked statically where the archives exist. glibc and OpenSSL
# stay shared, for name services and security updates.
option(SLURM_STATUS_STATIC_GRPC "Link gRPC statically into statusctl and the drop-ins" ON)
add_library(quick_grpc INTERFACE)

set(archives)
if(SLURM_STATUS_STATIC_GRPC AND NOT SLURM_STATUS_SANITIZE)
  set(names ${GRPC_STATIC_LIBRARIES})
  list(REMOVE_DUPLICATES names)
  list(REMOVE_ITEM names ssl crypto dl rt m pthread atomic)
  foreach(name IN LISTS names)
    find_library(ARCHIVE_${name} lib${name}.a NO_DEFAULT_PATH
                 PATHS ${GRPC_LIBDIR} ${GRPC_STATIC_LIBRARY_DIRS})
    mark_as_advanced(ARCHIVE_${name})
    if(ARCHIVE_${name})
      list(APPEND archives ${ARCHIVE_${name}})
    elseif(name MATCHES "^(grpc|gpr|absl_|upb|re2)")
      set(archives)
      break()
    else()
      list(APPEND archives -l${name})
    endif()
  endforeach()
endif()

if(archives)
  # A .pc file that is incomplete for static linking shows only when something is linked.
  set(libraries -Wl,--start-group ${archives} -l:libstdc++.a -Wl,--end-group
                ${OPENSSL_LIBRARIES} -lm -pthread)
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES ${libraries})
  check_c_source_compiles("void grpc_init(void); int main(void) { grpc_init(); }" GRPC_LINKS_STATIC)
  unset(CMAKE_REQUIRED_LIBRARIES)
endif()

# Makes `lazy_tls`, which stands in for the OpenSSL functions that gRPC and login.c call. Should it
# lack one, the linker adds OpenSSL as usual.
function(add_lazy_tls)
  execute_process(COMMAND ${CMAKE_NM} -D ${OPENSSL_SSL_LIBRARY} ${OPENSSL_CRYPTO_LIBRARY}
                  OUTPUT_VARIABLE offered)
  execute_process(COMMAND ${CMAKE_NM} -u ${ARCHIVE_grpc} OUTPUT_VARIABLE used ERROR_QUIET)
  string(REGEX MATCHALL " U [A-Za-z][A-Za-z0-9_]*" used "${used}")
  list(TRANSFORM used REPLACE " U " "")
  list(APPEND used BIO_free BIO_new_mem_buf EVP_sha256 PEM_read_bio_X509 X509_digest X509_free)
  list(REMOVE_DUPLICATES used)
  set(functions)
  foreach(name IN LISTS used)
    if(offered MATCHES " T ${name}[@\n]")
      list(APPEND functions ${name})
    endif()
  endforeach()
  list(JOIN functions "," functions)
  string(REGEX MATCH "^[0-9]+" major ${OPENSSL_VERSION})
  file(CONFIGURE OUTPUT tls_functions.h CONTENT
       "#define TLS_FUNCTIONS \"${functions}\"\n#define LIBSSL_SONAME \"libssl.so.${major}\"\n")
  add_library(lazy_tls STATIC lazy_tls/imports.c)
  target_include_directories(lazy_tls SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  set_target_properties(lazy_tls PROPERTIES C_VISIBILITY_PRESET hidden)
endfunction()

if(archives AND GRPC_LINKS_STATIC)
  # An OpenSSL outside the loader's path is found only through the program's own run path.
  get_filename_component(openssl_dir ${OPENSSL_SSL_LIBRARY} DIRECTORY)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND OPENSSL_VERSION VERSION_GREATER_EQUAL 3
     AND openssl_dir MATCHES "^(/usr)?/lib")
    add_lazy_tls()
    list(INSERT libraries 1 lazy_tls)
  endif()
  target_link_libraries(quick_grpc INTERFACE ${libraries})
  target_link_options(quick_grpc INTERFACE -static-libgcc LINKER:--gc-sections)
else()
  message(STATUS "gRPC is linked dynamically: statusctl and the drop-ins start about 10 ms slower")
  target_link_libraries(quick_grpc INTERFACE PkgConfig::GRPC)
endif()
