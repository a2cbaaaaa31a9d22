# Adds every folder directly below `parent` that has a CMakeLists.txt.
function(nnc64_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Makes the current folder's sources the library nnc64_NAME. Further arguments are its dependencies.
function(nnc64_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(nnc64_${name} STATIC ${sources})
  target_link_libraries(nnc64_${name} PUBLIC fmt::fmt ${ARGN})
endfunction()

# Makes the current folder's sources the test program test_NAME. Further arguments are its dependencies.
function(nnc64_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE nnc64_test_support GTest::gtest_main GTest::gmock ${ARGN})
  # Test bodies take long to optimise and little time to run.
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()
