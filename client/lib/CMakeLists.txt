include(${CMAKE_CURRENT_SOURCE_DIR}/QuickGrpc.cmake)
include(CMakePackageConfigHelpers)
pkg_check_modules(CLIENT_MUNGE REQUIRED munge)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(client_objects OBJECT ${sources})
target_include_directories(client_objects SYSTEM PRIVATE ${GRPC_INCLUDE_DIRS}
                           ${CLIENT_MUNGE_INCLUDE_DIRS})
target_link_libraries(client_objects PRIVATE proto OpenSSL::Crypto)
set_target_properties(client_objects PROPERTIES C_VISIBILITY_PRESET hidden)
# gRPC 1.65, whose core is version 42, logs through Abseil instead.
if(GRPC_VERSION VERSION_LESS 42)
  target_compile_definitions(client_objects PRIVATE GRPC_HAS_LOG_LEVEL)
endif()

# libslurmstatus.a. The project's own programs link it, and may use its internal headers.
add_library(client STATIC $<TARGET_OBJECTS:client_objects> $<TARGET_OBJECTS:proto>
            $<TARGET_OBJECTS:messages>)
target_link_libraries(client PUBLIC proto INTERFACE quick_grpc OpenSSL::Crypto ${CMAKE_DL_LIBS})
set_target_properties(client PROPERTIES OUTPUT_NAME slurmstatus)

add_library(slurmstatus SHARED $<TARGET_OBJECTS:client_objects>)
target_link_libraries(slurmstatus PRIVATE proto PkgConfig::GRPC OpenSSL::Crypto ${CMAKE_DL_LIBS})
target_include_directories(slurmstatus INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(slurmstatus PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})

# The .pc file finds the prefix from its own place, so `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(slurmstatus.pc.in slurmstatus.pc @ONLY)
write_basic_package_version_file(SlurmStatusConfigVersion.cmake COMPATIBILITY SameMinorVersion)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/SlurmStatus)
install(TARGETS slurmstatus EXPORT SlurmStatus LIBRARY COMPONENT client NAMELINK_COMPONENT devel)
install(TARGETS client ARCHIVE COMPONENT devel)
install(FILES slurmstatus.h TYPE INCLUDE COMPONENT devel)
install(FILES libslurmstatus.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 COMPONENT devel)
install(FILES slurm-status-client.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5 COMPONENT client)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/slurmstatus.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT devel)
install(EXPORT SlurmStatus NAMESPACE SlurmStatus:: FILE SlurmStatusConfig.cmake
        DESTINATION ${package_dir} COMPONENT devel)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/SlurmStatusConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT devel)
