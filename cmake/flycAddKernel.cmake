# flyc_add_kernel(NAME INPUT input ARCHS target... [KERNEL name] [SETTINGS name=value...]
#                 [INCLUDE_DIRECTORIES folder...] [OPTIONS flag...])
#
# Compiles a kernel at build time. Linking the target NAME gives the header NAME.h, which defines
# NAME_launch and NAME_prepare, and links flyc's runtime. INPUT is as for `flyc compile`.
function(flyc_add_kernel name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "INPUT;KERNEL"
                        "ARCHS;SETTINGS;INCLUDE_DIRECTORIES;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "flyc_add_kernel(${name}): unexpected ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_INPUT OR NOT arg_ARCHS)
    message(FATAL_ERROR "flyc_add_kernel(${name}) needs INPUT and ARCHS, as in ARCHS gfx950")
  endif()
  if(NOT TARGET flyc::compiler)
    message(FATAL_ERROR "flyc_add_kernel(${name}): this flyc was built without the compiler")
  endif()

  # A library kernel's name has no extension.
  set(input_file "")
  if(arg_INPUT MATCHES "\\.")
    cmake_path(ABSOLUTE_PATH arg_INPUT NORMALIZE)
    set(input_file ${arg_INPUT})
  endif()
  set(options ${arg_OPTIONS})
  if(arg_KERNEL)
    list(APPEND options --kernel ${arg_KERNEL})
  endif()
  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    list(APPEND options -I ${folder})
  endforeach()
  list(JOIN arg_ARCHS "," archs)

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/flyc_kernels/${name})
  set(header ${folder}/${name}.h)
  add_custom_command(
    OUTPUT ${header}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND flyc::flyc compile ${arg_INPUT} ${arg_SETTINGS} ${options} --arch ${archs}
            --emit header --name ${name} --output ${header} --depfile ${header}.d
    DEPENDS ${input_file} flyc::flyc flyc::compiler
    DEPFILE ${header}.d
    COMMENT "Compiling kernel ${name} for ${archs}"
    VERBATIM)
  add_library(${name} INTERFACE ${header})
  target_include_directories(${name} INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE flyc::runtime)
endfunction()
