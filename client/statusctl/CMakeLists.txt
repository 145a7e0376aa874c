file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(statusctl ${sources})
target_link_libraries(statusctl PRIVATE client)
install(TARGETS statusctl COMPONENT client)
install(FILES statusctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME statusctl COMPONENT client)

# The manual is made from the text of --help, so the two cannot differ.
if(NOT CMAKE_CROSSCOMPILING AND NOT SLURM_STATUS_SANITIZE)
  add_custom_command(OUTPUT statusctl.1 DEPENDS statusctl COMMAND statusctl --manual > statusctl.1)
  add_custom_target(statusctl_manual ALL DEPENDS statusctl.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/statusctl.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
          COMPONENT client)
endif()
