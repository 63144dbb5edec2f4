add_executable(fly-opt Main.cpp)
target_link_libraries(fly-opt PRIVATE flyc_dialect flyc_conversion flyc_isa flyc_check flyc_runtime MLIROptLib)
target_precompile_headers(fly-opt REUSE_FROM flyc_dialect)
# The precompiled header was built for a library.
set_target_properties(fly-opt PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(fly-opt PRIVATE -fPIC)
