find_package(rapidcheck REQUIRED)
flyc_add_unit_test(layout_test
  SOURCES
    DistTest.cpp
    LawsTest.cpp
    LayoutTest.cpp
  USES flyc_runtime rapidcheck)
