# A wheel cannot count on the machine's LLVM, and a libLLVM.so of its own would export symbols that
# clash with Triton's and comgr's. So its libraries are linked again, from the same objects, with
# LLVM's archives inside and hidden.

# Appends to `archives` and `others` all that linking `items` brings in, except the shared LLVM.
function(flyc_flatten_links items)
  set(seen LLVM)
  while(items)
    list(POP_FRONT items item)
    string(REGEX REPLACE "^\\$<(LINK_ONLY|BUILD_INTERFACE):(.*)>$" "\\2" item "${item}")
    if(item IN_LIST seen OR item MATCHES "^::@")
      continue()
    endif()
    list(APPEND seen ${item})
    if(NOT TARGET "${item}")
      list(APPEND others ${item})
      continue()
    endif()
    get_target_property(type ${item} TYPE)
    if(type STREQUAL STATIC_LIBRARY)
      list(APPEND archives $<TARGET_FILE:${item}>)
    elseif(type MATCHES "SHARED_LIBRARY|UNKNOWN_LIBRARY")
      list(APPEND others ${item})
      continue()
    endif()
    get_property(needed TARGET ${item} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(APPEND items ${needed})
  endwhile()
  return(PROPAGATE archives others)
endfunction()

# lld starts every back end that LLVM was built with. Empty stand-ins for those that flyc never
# uses keep half of LLVM out. Polly is not packaged with the other archives.
file(GLOB llvm_archives ${LLVM_LIBRARY_DIR}/libLLVM*.a)
set(unused_back_ends ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_back_ends AMDGPU NVPTX)
set(stand_ins "")
foreach(back_end IN LISTS unused_back_ends)
  foreach(part IN ITEMS Target TargetInfo TargetMC AsmPrinter AsmParser Disassembler)
    string(APPEND stand_ins "extern \"C\" void LLVMInitialize${back_end}${part}() {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT UnusedLlvmParts.cpp CONTENT [[
#include "llvm/Plugins/PassPlugin.h"
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}
@stand_ins@]] @ONLY)
add_library(flyc_unused_llvm_parts OBJECT EXCLUDE_FROM_ALL
            ${CMAKE_CURRENT_BINARY_DIR}/UnusedLlvmParts.cpp)
target_link_libraries(flyc_unused_llvm_parts PRIVATE flyc_llvm)

# zlib is on every system that a wheel may assume; zstd is not.
find_library(FLYC_STATIC_ZSTD libzstd.a)
find_library(FLYC_ZLIB z)

# Builds a twin of the shared library `original`, which the wheel installs in its place.
function(flyc_add_self_contained_copy original)
  set(copy ${original}_self_contained)
  get_property(links TARGET ${original} PROPERTY LINK_LIBRARIES)
  get_property(options TARGET ${original} PROPERTY LINK_OPTIONS)
  add_library(${copy} SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:flyc_unused_llvm_parts>
              $<TARGET_OBJECTS:${original}>)
  foreach(link IN LISTS links)
    if(TARGET "${link}")
      get_target_property(type ${link} TYPE)
      if(type STREQUAL OBJECT_LIBRARY)
        target_sources(${copy} PRIVATE $<TARGET_OBJECTS:${link}>)
      endif()
    endif()
  endforeach()

  set(archives ${llvm_archives})
  set(others Threads::Threads ${CMAKE_DL_LIBS})
  foreach(compressor IN ITEMS FLYC_STATIC_ZSTD FLYC_ZLIB)
    if(${compressor})
      list(APPEND others ${${compressor}})
    endif()
  endforeach()
  flyc_flatten_links("${links}")
  target_link_libraries(${copy} PRIVATE -Wl,--start-group ${archives} -Wl,--end-group ${others})
  set_target_properties(${copy} PROPERTIES
    OUTPUT_NAME ${original}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/self-contained
    LINK_OPTIONS "${options};LINKER:--as-needed;LINKER:--strip-all"
    LINKER_LANGUAGE CXX
    INSTALL_RPATH $ORIGIN)
  add_dependencies(${copy} ${original})
  add_dependencies(flyc_wheel_contents ${copy})

  # An equal time stamp would otherwise leave the ordinary library in place.
  set(installed ${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:${copy}>)
  install(CODE "file(REMOVE \"\${CMAKE_INSTALL_PREFIX}/${installed}\")"
          COMPONENT wheel EXCLUDE_FROM_ALL)
  install(TARGETS ${copy} LIBRARY COMPONENT wheel EXCLUDE_FROM_ALL)
endfunction()
