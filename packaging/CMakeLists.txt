set(data ${CMAKE_INSTALL_DATADIR}/slurm-status)
install(FILES client.conf DESTINATION ${data} COMPONENT client)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/slurm-status-client COMPONENT client)

# A unit names the program by its full path, which `cmake --install --prefix` settles only then.
function(install_unit template scope)
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/${scope}/slurm-statusd.service)
  install(CODE "
    get_filename_component(bindir \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE
                           BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/${template}\" \"${unit}\" @ONLY)"
    COMPONENT daemon)
  install(FILES ${unit} DESTINATION lib/systemd/${scope} COMPONENT daemon)
endfunction()

if(SLURM_STATUS_DAEMON)
  install_unit(slurm-statusd.service.in system)
  install_unit(slurm-statusd-user.service.in user)
  foreach(kind sysusers tmpfiles)
    install(FILES systemd/${kind}.conf RENAME slurm-status.conf DESTINATION lib/${kind}.d
            COMPONENT daemon)
  endforeach()
  install(FILES statusd.conf DESTINATION ${data} COMPONENT daemon)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "root@localhost" CACHE STRING "Maintainer of the packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Job status service for Slurm")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_COMPONENTS_ALL client devel)
if(SLURM_STATUS_DAEMON)
  list(APPEND CPACK_COMPONENTS_ALL daemon)
endif()

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME slurm-status-client)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION
    "statusctl, libslurmstatus, and drop-ins for squeue, sacct and scontrol, which stay off PATH.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_RECOMMENDS munge)
set(CPACK_DEBIAN_CLIENT_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/deb/triggers)

set(CPACK_DEBIAN_DEVEL_PACKAGE_NAME libslurmstatus-dev)
set(CPACK_DEBIAN_DEVEL_DESCRIPTION "The header and build files of libslurmstatus.")
set(CPACK_DEBIAN_DEVEL_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVEL_PACKAGE_DEPENDS "slurm-status-client (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME slurm-statusd)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION "The daemon, which is either Slurm's one caller or a relay.")
set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_DAEMON_PACKAGE_RECOMMENDS "slurm-status-client, munge")
set(CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA
    ${CMAKE_CURRENT_SOURCE_DIR}/deb/postinst ${CMAKE_CURRENT_SOURCE_DIR}/deb/prerm)
include(CPack)
