// Holds the runtime's declarations of the CUDA driver against CUDA's own header.
#include "../../runtime/CudaApi.h"

#include "Erased.h"

#include <gtest/gtest.h>

#ifdef FLYC_CUDA_HEADER
#include FLYC_CUDA_HEADER
#endif

namespace flyc {
namespace {

#ifdef FLYC_CUDA_HEADER
TEST(CudaHeader, AgreesOnEverySignature) {
#define FLYC_CHECK(name, ...)                                                                      \
  EXPECT_TRUE((matches<int (*)(__VA_ARGS__), decltype(&::name)>)) << #name;
  FLYC_CUDA_ENTRY_POINTS(FLYC_CHECK)
#undef FLYC_CHECK
}

TEST(CudaHeader, AgreesOnEveryConstant) {
  EXPECT_EQ(cuda::success, CUDA_SUCCESS);
  EXPECT_EQ(cuda::errorFirstOfCapture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(cuda::errorLastOfCapture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  EXPECT_EQ(cuda::attributeMaxGridX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  EXPECT_EQ(cuda::attributeMaxGridY, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
  EXPECT_EQ(cuda::attributeMaxGridZ, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
  EXPECT_EQ(cuda::attributeMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(cuda::attributeMaxSharedMemoryOptIn,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_EQ(cuda::attributeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(cuda::attributeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(cuda::functionMaxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_EQ(cuda::functionSharedSizeBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_EQ(cuda::functionMaxDynamicSharedSizeBytes,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(cuda::jitErrorLog, CU_JIT_ERROR_LOG_BUFFER);
  EXPECT_EQ(cuda::jitErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  EXPECT_EQ(cuda::streamNonBlocking, unsigned{CU_STREAM_NON_BLOCKING});
  EXPECT_EQ(cuda::captureModeThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  EXPECT_EQ(cuda::captureStatusNone, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(cuda::launchProgrammaticSerialization,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
}

TEST(CudaHeader, AgreesOnEveryStructure) {
  using cuda::LaunchAttribute, cuda::LaunchConfig;
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, sharedBytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, attributeCount), offsetof(CUlaunchConfig, numAttrs));
}
#else
TEST(CudaHeader, AgreesOnEverySignature) { GTEST_SKIP() << "CUDA's header is not installed"; }
#endif

} // namespace
} // namespace flyc
