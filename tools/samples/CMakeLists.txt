find_package(nlohmann_json REQUIRED)
nnc64_library(samples nnc64_apps nnc64_graph nnc64_support stb exif zip nlohmann_json::nlohmann_json)
