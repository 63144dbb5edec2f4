add_subdirectory(flyc)
if(FLYC_COMPILER)
  add_subdirectory(fly-opt)
endif()
