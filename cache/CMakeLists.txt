pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET GLOBAL glib-2.0>=2.68)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cache STATIC ${sources})
target_link_libraries(cache PUBLIC proto PkgConfig::GLIB)
target_compile_definitions(cache PUBLIC GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68
                                        GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68)
