# Script: writes OUTPUT, the entries of a C++ table that holds each file below FOLDER as text.
file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*)
set(table "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} text)
  string(APPEND table "{\"${name}\", R\"nnc64(${text})nnc64\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${table}")
