pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# cmocka 2 deprecates assertions whose replacements cmocka 1.1 lacks.
add_compile_options(-Wno-deprecated-declarations)

# test_*.c exercise cache/ and proto/; server_*.c also get the daemon's code.
file(GLOB tests CONFIGURE_DEPENDS test_*.c server_*.c)
file(GLOB support CONFIGURE_DEPENDS support/*.c)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE cache PkgConfig::CMOCKA)
  if(name MATCHES "^server_")
    target_link_libraries(${name} PRIVATE server)
  else()
    target_sources(${name} PRIVATE ${support})
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
