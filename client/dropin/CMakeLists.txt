# squeue*.c, sacct*.c and scontrol*.c each make one program; the other files are shared.
file(GLOB shared CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER shared EXCLUDE REGEX "^(squeue|sacct|scontrol)")
add_library(dropin STATIC ${shared})
target_link_libraries(dropin PUBLIC client proto)

foreach(program squeue sacct scontrol)
  file(GLOB sources CONFIGURE_DEPENDS ${program}*.c)
  add_executable(${program} ${sources})
  target_link_libraries(${program} PRIVATE dropin)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                              ${PROJECT_BINARY_DIR}/libexec/slurm-status)
  install(TARGETS ${program} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/slurm-status COMPONENT client)
endforeach()
