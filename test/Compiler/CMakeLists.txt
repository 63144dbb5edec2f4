flyc_add_unit_test(pipeline_test SOURCES PipelineTest.cpp USES flyc)
