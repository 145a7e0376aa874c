# cmake -DFROM=FILE -DTO=FILE -P Embed.cmake writes a file's bytes as a C initialiser list.
file(READ ${FROM} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE ${TO} "${bytes}\n")
