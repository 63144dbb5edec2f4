# find_package(flyc) gives flyc_add_kernel() and these targets:
#
#   flyc::runtime    loads and launches artifacts; needs no LLVM
#   flyc::compiler   the builder and the JIT
#   flyc::kernels    the kernel library's sources; flyc::kernels_host is its host side alone
#   flyc::hipemu     the emulator, as a HIP library
#   flyc::flyc       the command
#
# Any of these names may be asked for as a component.
include(${CMAKE_CURRENT_LIST_DIR}/flycTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/flycAddKernel.cmake)

foreach(_flyc_component IN LISTS flyc_FIND_COMPONENTS)
  set(flyc_${_flyc_component}_FOUND TRUE)
  if(NOT TARGET flyc::${_flyc_component})
    set(flyc_${_flyc_component}_FOUND FALSE)
    if(flyc_FIND_REQUIRED_${_flyc_component})
      set(flyc_FOUND FALSE)
      set(flyc_NOT_FOUND_MESSAGE "this installation of flyc has no flyc::${_flyc_component}")
    endif()
  endif()
endforeach()
