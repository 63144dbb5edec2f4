# The installed package. Nothing in it names its own location, so the whole tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/flyc)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# flyc_install(TARGET NAME): installs TARGET, which users then know as flyc::NAME.
function(flyc_install target name)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
    add_executable(flyc::${name} ALIAS ${target})
  else()
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
    add_library(flyc::${name} ALIAS ${target})
    target_compile_features(${target} INTERFACE cxx_std_20)
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ${target} EXPORT flycTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

flyc_install(flyc_runtime runtime)
flyc_install(flyc_kernels_host kernels_host)
flyc_install(flyc_cli flyc)
if(TARGET flyc_kernels)
  flyc_install(flyc_kernels kernels)
endif()
if(TARGET flyc)
  flyc_install(flyc compiler)
  # Your own LLVM may lie outside the loader's search path.
  set_target_properties(flyc PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
if(TARGET flyc_hipemu)
  flyc_install(flyc_hipemu hipemu)
  set_target_properties(flyc_hipemu PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/flyc TYPE INCLUDE)
install(EXPORT flycTargets NAMESPACE flyc:: DESTINATION ${package_dir})
write_basic_package_version_file(flycConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/flycConfig.cmake cmake/flycAddKernel.cmake
              ${PROJECT_BINARY_DIR}/flycConfigVersion.cmake
        DESTINATION ${package_dir})

# The compiler looks for the headers beside its library, in the build tree as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/flyc ${PROJECT_BINARY_DIR}/include/flyc SYMBOLIC)

include(flycAddKernel)
