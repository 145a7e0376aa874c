find_path(SLURM_INCLUDE_DIR slurm/slurm.h REQUIRED)
find_library(SLURM_LIBRARY slurm REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(slurm-statusd-worker ${sources})
target_include_directories(slurm-statusd-worker SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(slurm-statusd-worker PRIVATE cache server_messages ${SLURM_LIBRARY}
                      ${CMAKE_DL_LIBS} m)
set_target_properties(slurm-statusd-worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec
                      INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(slurm-statusd slurm-statusd-worker)
install(TARGETS slurm-statusd-worker DESTINATION libexec COMPONENT daemon)
