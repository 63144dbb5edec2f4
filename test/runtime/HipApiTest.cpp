// Holds the runtime's declarations of HIP against HIP's own header and library.
#include "../../runtime/HipApi.h"

#include "Erased.h"
#include "ExpectThrows.h"
#include "flyc/Runtime.h"

#ifdef __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__ // Overloads would make the names ambiguous.
#include <hip/hip_runtime_api.h>
#endif

namespace flyc {

#ifdef __HIP_PLATFORM_AMD__
template <>
struct Erased<hipIpcMemHandle_t> {
  using Type = hip::IpcHandle;
  static_assert(sizeof(Type) == sizeof(hipIpcMemHandle_t));
};
#endif

namespace {

#ifdef __HIP_PLATFORM_AMD__
TEST(HipHeader, AgreesOnEverySignature) {
#define FLYC_CHECK(name, ...)                                                                      \
  EXPECT_TRUE((matches<decltype(hip::Api::name), decltype(&::name)>)) << #name;
  FLYC_HIP_ENTRY_POINTS(FLYC_CHECK)
#undef FLYC_CHECK
  EXPECT_FALSE((matches<int (*)(void *, void *, int), decltype(&::hipStreamWaitEvent)>));
}

TEST(HipHeader, AgreesOnEveryConstant) {
  EXPECT_EQ(hip::success, hipSuccess);
  EXPECT_EQ(hip::errorNotReady, hipErrorNotReady);
  EXPECT_EQ(hip::errorPeerAccessAlreadyEnabled, hipErrorPeerAccessAlreadyEnabled);
#ifdef hipDeviceMallocUncached // From ROCm 6. Debian's ROCm 5.2 still has 0 for the IPC flag.
  EXPECT_EQ(hip::ipcLazyEnablePeerAccess, unsigned{hipIpcMemLazyEnablePeerAccess});
  EXPECT_EQ(hip::mallocUncached, unsigned{hipDeviceMallocUncached});
#endif
  EXPECT_EQ(hip::errorFirstOfCapture, hipErrorStreamCaptureUnsupported);
  EXPECT_EQ(hip::errorLastOfCapture, hipErrorStreamCaptureWrongThread);
  EXPECT_EQ(hip::attributeMultiprocessorCount, hipDeviceAttributeMultiprocessorCount);
  EXPECT_EQ(hip::attributeMaxSharedMemoryPerBlock, hipDeviceAttributeMaxSharedMemoryPerBlock);
  EXPECT_EQ(hip::functionMaxThreadsPerBlock, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_EQ(hip::functionSharedSizeBytes, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_EQ(hip::memcpyHostToDevice, hipMemcpyHostToDevice);
  EXPECT_EQ(hip::memcpyDeviceToHost, hipMemcpyDeviceToHost);
  EXPECT_EQ(hip::streamNonBlocking, unsigned{hipStreamNonBlocking});
  EXPECT_EQ(hip::captureModeThreadLocal, hipStreamCaptureModeThreadLocal);
  EXPECT_EQ(hip::captureStatusNone, hipStreamCaptureStatusNone);
  EXPECT_EQ(reinterpret_cast<void *>(hip::launchBufferPointer), HIP_LAUNCH_PARAM_BUFFER_POINTER);
  EXPECT_EQ(reinterpret_cast<void *>(hip::launchBufferSize), HIP_LAUNCH_PARAM_BUFFER_SIZE);
  EXPECT_EQ(reinterpret_cast<void *>(hip::launchEnd), HIP_LAUNCH_PARAM_END);
  EXPECT_EQ(offsetof(hipDeviceProp_t, name), 0U);
  EXPECT_GE(offsetof(hipDeviceProp_t, gcnArchName), 256U);
}
#else
TEST(HipHeader, AgreesOnEverySignature) { GTEST_SKIP() << "HIP's header is not installed"; }
#endif

TEST(RealHip, SaysClearlyThatThereIsNoGpu) {
  unsetenv("FLYC_EMULATE");
  const DriverReport report = inspectHipDriver();
  if (Device::count() > 0)
    GTEST_SKIP() << "there is a GPU";
  if (report.problem.starts_with("cannot load HIP"))
    GTEST_SKIP() << report.problem;
  EXPECT_EQ(report.deviceCount, 0);
  EXPECT_THROWS(Error, Device::open(), "no GPU is available: HIP ");
  EXPECT_THROWS(Error, Device::open(), report.library + ") finds no device: hipErrorNoDevice");
  EXPECT_THROWS(Error, Device::open(), "set FLYC_EMULATE=gfx950");
}

TEST(RealHipDeathTest, NamesALibraryThatIsMissingOrWrong) {
  GTEST_FLAG_SET(death_test_style, "threadsafe"); // A fresh process, with no HIP loaded yet.
  auto report = [](const char *library) {
    setenv("FLYC_HIP_LIBRARY", library, 1);
    std::fputs(inspectHipDriver().problem.c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(report("libabsent.so"), testing::ExitedWithCode(0), "cannot load HIP.*libabsent.so");
  EXPECT_EXIT(report("libm.so.6"), testing::ExitedWithCode(0), "libm.so.6 has no hipInit");
}

} // namespace
} // namespace flyc
