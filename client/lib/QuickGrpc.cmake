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

if(archives AND GRPC_LINKS_STATIC)
  target_link_libraries(quick_grpc INTERFACE ${libraries})
  target_link_options(quick_grpc INTERFACE -static-libgcc LINKER:--gc-sections)
else()
  message(STATUS "gRPC is linked dynamically: statusctl and the drop-ins start about 10 ms slower")
  target_link_libraries(quick_grpc INTERFACE PkgConfig::GRPC)
endif()
