# A toolchain file for building C64 programs in C with cc65: cmake --toolchain .../cc65.cmake
set(CMAKE_SYSTEM_NAME Generic)
find_program(CMAKE_C_COMPILER cl65 REQUIRED)

# CMake does not know this compiler, and cannot find out about it.
set(CMAKE_C_COMPILER_ID cc65)
set(CMAKE_C_COMPILER_ID_RUN TRUE)
set(CMAKE_C_COMPILER_FORCED TRUE)
set(CMAKE_C_FLAGS_INIT "-t c64 -O")
set(CMAKE_EXECUTABLE_SUFFIX_C .prg)

# In one step, cl65 would overwrite and delete a file called x.s that lies beside x.c.
set(CMAKE_C_COMPILE_OBJECT "<CMAKE_C_COMPILER> <DEFINES> <INCLUDES> <FLAGS> -S -o <OBJECT>.s <SOURCE>"
                           "<CMAKE_C_COMPILER> <FLAGS> -c -o <OBJECT> <OBJECT>.s")
# cl65 tells object files by their extension.
set(CMAKE_USER_MAKE_RULES_OVERRIDE_C ${CMAKE_CURRENT_LIST_FILE})
set(CMAKE_C_OUTPUT_EXTENSION .o)
