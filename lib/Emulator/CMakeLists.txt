# Results must not depend on whether the host compiler fuses a multiplication and an addition.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-strict-aliasing)

add_subdirectory(Alu)

flyc_add_layer(flyc_emulator
  SOURCES
    Core/Barriers.cpp
    Core/Cluster.cpp
    Core/CommitOrder.cpp
    Core/Control.cpp
    Core/EntryState.cpp
    Core/InstructionSet.cpp
    Core/Launch.cpp
    Core/Machine.cpp
    Core/Program.cpp
    Core/Report.cpp
    Core/ResidentWave.cpp
    Core/Simd.cpp
    Core/Statistics.cpp
    Core/WaitQueues.cpp
    Core/Watch.cpp
    Hip/DeviceCalls.cpp
    Hip/EmulatorCalls.cpp
    Hip/EstimateCalls.cpp
    Hip/GraphCalls.cpp
    Hip/IpcCalls.cpp
    Hip/LaunchCalls.cpp
    Hip/MemoryCalls.cpp
    Hip/ModuleCalls.cpp
    Hip/Platform.cpp
    Hip/Processes.cpp
    Hip/Scheduler.cpp
    Hip/StreamCalls.cpp
    Matrix/Elements.cpp
    Matrix/Mfma.cpp
    Matrix/Product.cpp
    Memory/Access.cpp
    Memory/AddressSpace.cpp
    Memory/Addressing.cpp
    Memory/Atomics.cpp
    Memory/BulkCopy.cpp
    Memory/Ds.cpp
    Memory/DsLanes.cpp
    Memory/GlobalMemory.cpp
    Memory/LocalMemory.cpp
    Memory/Mapping.cpp
    Memory/ScalarMemory.cpp
    Memory/Transpose.cpp
    Memory/VectorMemory.cpp
    Sanitizer/BankConflicts.cpp
    Sanitizer/Checks.cpp
    Sanitizer/GlobalLog.cpp
    Sanitizer/GlobalShadow.cpp
    Sanitizer/LdsFootprints.cpp
    Sanitizer/LdsShadow.cpp
    Sanitizer/Ordering.cpp
    Sanitizer/ReadRoles.cpp
    Sanitizer/RegisterWaits.cpp
    Sanitizer/WrittenBytes.cpp
    Timing/Caches.cpp
    Timing/Code.cpp
    Timing/Describe.cpp
    Timing/Hardware.cpp
    Timing/Lengths.cpp
    Timing/LiveLaunch.cpp
    Timing/Operation.cpp
    Timing/Recorder.cpp
    Timing/Replay.cpp
    Timing/Sample.cpp
    Timing/Skimming.cpp
    Timing/Tally.cpp
    Timing/Timeline.cpp
    Timing/Trace.cpp
    Timing/Unit.cpp
  USES flyc_llvm Threads::Threads)
set_source_files_properties(Matrix/Product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

flyc_add_shared_library(flyc_hipemu LAYERS flyc_support flyc_isa flyc_emulator flyc_emulator_alu)
# Its calls to its own hip* must not bind to a real HIP library that the process has loaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Hip/Exports.map)
target_link_options(flyc_hipemu PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic)
set_property(TARGET flyc_hipemu APPEND PROPERTY LINK_DEPENDS ${exports})
