find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)
set(GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED_DIR})

# add_proto_library(TARGET ROOT FILE...) compiles .proto files, named relative to ROOT, into a
# static library. `a/b.proto` is then included as "a/b.pb-c.h".
function(add_proto_library target root)
  set(sources ${ARGN})
  list(TRANSFORM sources PREPEND ${root}/)
  set(outputs)
  foreach(file IN LISTS ARGN)
    string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${GENERATED_DIR}/${file})
    list(APPEND outputs ${stem}.c ${stem}.h)
  endforeach()
  add_custom_command(
    OUTPUT ${outputs} DEPENDS ${sources} VERBATIM
    COMMAND ${PROTOC} --plugin=protoc-gen-c=${PROTOC_GEN_C} --c_out=${GENERATED_DIR}
            -I${root} -I${PROJECT_SOURCE_DIR}/proto ${sources})
  add_library(${target} STATIC ${outputs})
  target_include_directories(${target} SYSTEM PUBLIC ${GENERATED_DIR})
  target_link_libraries(${target} PUBLIC PkgConfig::PROTOBUF_C)
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden)
endfunction()
