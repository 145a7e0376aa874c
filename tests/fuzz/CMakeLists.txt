# A libFuzzer program for each parser. ctest builds them and runs each briefly, from a fixed seed.
# For a longer run: build/fuzz/NAME -dict=tests/fuzz/words.dict -max_total_time=600
find_program(FUZZ_CC clang)
if(NOT FUZZ_CC OR SLURM_STATUS_SANITIZE OR NOT TARGET server)
  return()
endif()

pkg_check_modules(FUZZ REQUIRED glib-2.0 libprotobuf-c jansson libevent libcrypto)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
add_custom_target(fuzzers)
add_test(NAME fuzz_build COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} -j2 -t fuzzers)
set_tests_properties(fuzz_build PROPERTIES FIXTURES_SETUP fuzzers)

# add_fuzzer(NAME [RUNS N] [LEAKS] SOURCES FILE... [FLAGS FLAG...]) compiles NAME.c and the sources
# under test with clang, whichever compiler builds the rest. LEAKS is for code that never
# frees, or that interns its text.
function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg LEAKS RUNS "SOURCES;FLAGS")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  set(program ${PROJECT_BINARY_DIR}/fuzz/${name})
  set(sources ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c ${arg_SOURCES})
  add_custom_command(
    OUTPUT ${program} DEPENDS ${sources} cache proto messages slurm-statusd VERBATIM
    COMMAND ${FUZZ_CC} -g -O1 -std=gnu11 -D_GNU_SOURCE -DSLURM_STATUS_VERSION="fuzz"
            -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -ffunction-sections
            -Wl,--gc-sections -I${PROJECT_SOURCE_DIR} -I${GENERATED_DIR} ${FUZZ_CFLAGS} ${arg_FLAGS}
            -o ${program} ${sources} $<TARGET_FILE:cache> $<TARGET_FILE:proto>
            $<TARGET_FILE:messages> ${FUZZ_LDFLAGS})
  add_custom_target(fuzz_${name} DEPENDS ${program})
  add_dependencies(fuzzers fuzz_${name})
  if(NOT arg_RUNS)
    set(arg_RUNS 30000)
  endif()
  add_test(NAME fuzz_${name} WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz
           COMMAND ${program} -seed=1 -runs=${arg_RUNS} -max_total_time=3 -max_len=200
                   -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict -verbosity=0 -close_fd_mask=3)
  set_tests_properties(fuzz_${name} PROPERTIES FIXTURES_REQUIRED fuzzers)
  if(arg_LEAKS)
    set_tests_properties(fuzz_${name} PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
  endif()
endfunction()

# For files that also hold calls to the proxy, which no target reaches.
set(partial -I${PROJECT_SOURCE_DIR}/client/lib -fno-pie -no-pie
            -Wl,--unresolved-symbols=ignore-in-object-files)

add_fuzzer(job_id SOURCES proto/job_id.c)
add_fuzzer(taskset SOURCES cache/taskset.c proto/job_id.c)
add_fuzzer(wire SOURCES cache/batch.c)
add_fuzzer(json SOURCES proto/json.c proto/strbuf.c)
add_fuzzer(token SOURCES server/access/token.c)
add_fuzzer(settings LEAKS SOURCES server/settings.c server/module.c server/log.c)
add_fuzzer(parameters SOURCES server/http/parameters.c server/log.c)
add_fuzzer(bookmarks SOURCES server/query/bookmarks.c)
add_fuzzer(hint SOURCES server/source/hints.c FLAGS ${partial})
add_fuzzer(address LEAKS SOURCES server/address.c server/http/origins.c server/log.c
           FLAGS ${partial})
add_fuzzer(notation LEAKS SOURCES server/query/capacity/notation.c)
add_fuzzer(moment SOURCES client/statusctl/moment.c client/statusctl/duration.c)
add_fuzzer(duration SOURCES client/statusctl/duration.c)
add_fuzzer(statusctl LEAKS SOURCES client/lib/site.c client/statusctl/ids.c
           client/statusctl/output.c client/statusctl/command.c
           FLAGS -Wl,--wrap=die ${partial})
add_fuzzer(site SOURCES client/lib/site.c client/lib/error.c)
add_fuzzer(routes SOURCES client/lib/client.c client/lib/site.c client/lib/error.c
           FLAGS ${partial})

file(GLOB dropin RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/client/dropin/*.c)
list(FILTER dropin EXCLUDE REGEX "/(squeue|sacct|scontrol(_config|_job)?|proxy|squeue_select)\\.c$")
add_fuzzer(dropin LEAKS SOURCES ${dropin}
           FLAGS -Wl,--wrap=dropin_pass_on,--wrap=dropin_exit,--wrap=dropin_fail ${partial})

# Only so that the linter knows how these files are compiled.
file(GLOB targets *.c)
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${targets})
target_link_libraries(fuzz_sources PRIVATE server)
target_include_directories(fuzz_sources PRIVATE ${PROJECT_SOURCE_DIR}/client/lib)
