file(GLOB contract CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} slurmstatus/v1/*.proto)
add_proto_library(messages ${CMAKE_CURRENT_SOURCE_DIR} ${contract})

# The contract, and what the daemon and its clients both need to handle it.
file(GLOB support CONFIGURE_DEPENDS *.c)
add_library(proto STATIC ${support})
target_link_libraries(proto PUBLIC messages)
set_target_properties(proto PROPERTIES C_VISIBILITY_PRESET hidden)
