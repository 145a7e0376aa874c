pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET libevent_core libevent_extra libevent_openssl)
pkg_check_modules(JWT REQUIRED IMPORTED_TARGET libjwt)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(MUNGE REQUIRED IMPORTED_TARGET munge)

# Messages between the daemon's own processes, and gRPC's standard services.
file(GLOB_RECURSE private CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
add_proto_library(server_messages ${PROJECT_SOURCE_DIR} ${private})
target_link_libraries(server_messages PUBLIC messages)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/server/(source/slurm/.*|hook/.*|main\\.c)$")
# An object library, because nothing refers to a module by name.
add_library(server OBJECT ${sources})
target_link_libraries(server PUBLIC cache server_messages PkgConfig::GRPC PkgConfig::EVENT
                      PkgConfig::JWT PkgConfig::SQLITE PkgConfig::MUNGE OpenSSL::SSL
                      Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(slurm-statusd main.c)
target_link_libraries(slurm-statusd PRIVATE server)
install(TARGETS slurm-statusd COMPONENT daemon)

add_executable(slurm-statusd-hook hook/main.c)
set_target_properties(slurm-statusd-hook PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
install(TARGETS slurm-statusd-hook DESTINATION libexec COMPONENT daemon)
if(SLURM_STATUS_WORKER)
  add_subdirectory(source/slurm)
endif()

# What a part adds to the `server` target, such as embedded files.
file(GLOB additions CONFIGURE_DEPENDS */build.cmake)
foreach(addition IN LISTS additions)
  include(${addition})
endforeach()
