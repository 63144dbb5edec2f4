flyc_add_unit_test(pipeline_test
  SOURCES
    LeakTest.cpp
    MemoryCacheTest.cpp
    PipelineTest.cpp
    ThreadsTest.cpp
    # libflyc does not export it.
    ${PROJECT_SOURCE_DIR}/lib/Compiler/MemoryCache.cpp
  USES flyc flyc_hipemu ${CMAKE_DL_LIBS})
