add_executable(bench-floor floor.c)
target_link_libraries(bench-floor PRIVATE PkgConfig::GRPC ${CMAKE_DL_LIBS})

pkg_check_modules(NGHTTP2 QUIET IMPORTED_TARGET libnghttp2)
if(NGHTTP2_FOUND)
  add_executable(bench-load load.c)
  target_link_libraries(bench-load PRIVATE PkgConfig::NGHTTP2 OpenSSL::SSL)
endif()

add_executable(bench-library library.c)
target_include_directories(bench-library PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bench-library PRIVATE slurmstatus)
