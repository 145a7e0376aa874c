# The descriptors that reflection serves, as a C initialiser.
file(GLOB described CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/slurmstatus/v1/*.proto)
list(APPEND described ${CMAKE_CURRENT_LIST_DIR}/health.proto)
set(descriptors ${GENERATED_DIR}/descriptor_set)
add_custom_command(
  OUTPUT ${descriptors}.inc DEPENDS ${described} VERBATIM
  COMMAND ${PROTOC} --descriptor_set_out=${descriptors} -I${PROJECT_SOURCE_DIR}/proto
          -I${CMAKE_CURRENT_LIST_DIR} ${described}
  COMMAND ${CMAKE_COMMAND} -DFROM=${descriptors} -DTO=${descriptors}.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
target_sources(server PRIVATE ${descriptors}.inc)
