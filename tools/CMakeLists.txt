add_subdirectory(flyc)
