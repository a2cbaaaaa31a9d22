nnc64_library(coarsen nnc64_quantize nnc64_link)
find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(nnc64_coarsen PRIVATE Eigen3::Eigen)
# Eigen would size its blocks, and so order its sums, by the computer's caches.
target_compile_definitions(nnc64_coarsen PRIVATE EIGEN_NO_CPUID NDEBUG)
# GCC vectorizes the loops that round weights only at this level.
target_compile_options(nnc64_coarsen PRIVATE -O3)
