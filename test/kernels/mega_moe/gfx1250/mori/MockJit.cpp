#include "MockMori.h"

#include <cstdio>
#include <cstring>

using namespace mock_mori;

State &mock_mori::state() {
  static State only;
  return only;
}

namespace {

std::string lastError;

bool fails(const std::string &reason) {
  lastError = reason;
  return !reason.empty();
}

bool isUnknown(const std::string &kernel) {
  const bool isKnown = state().isRegistered && kernel == "ep_dispatch";
  return fails(isKnown ? "" : "unknown kernel '" + kernel + "'");
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int hipGetDevice(int *device);

const char *mori_jit_last_error() { return lastError.c_str(); }

const char *mori_jit_plan_args_schema(const char *kernel) {
  return isUnknown(kernel) ? nullptr : state().schema.c_str();
}

const char *mori_jit_plan_request_schema(const char *kernel) {
  return isUnknown(kernel) ? nullptr : state().requestSchema.c_str();
}

int mori_jit_plan_args_size(const char *kernel) {
  return isUnknown(kernel) ? -1 : static_cast<int>(sizeof(Arguments));
}

void *mori_jit_plan_create(const char *kernel, const char *arch, const char *const *names,
                           const long long *values, int count) {
  if (isUnknown(kernel) || fails(state().failure) ||
      fails(std::strcmp(arch, "gfx1250") == 0 ? "" : "wrong arch"))
    return nullptr;
  auto *plan = new Plan;
  for (int i = 0; i < count; ++i)
    plan->request[names[i]] = values[i];
  hipGetDevice(&plan->device);
  ++state().livePlans;
  return plan;
}

void mori_jit_plan_destroy(void *plan) {
  --state().livePlans;
  delete static_cast<Plan *>(plan);
}

int mori_jit_plan_launch(void *handle, const void *arguments, int size, void *stream) {
  const Plan &plan = *static_cast<Plan *>(handle);
  int device = -1;
  hipGetDevice(&device);
  if (fails(state().failure) || fails(size == sizeof(Arguments) ? "" : "wrong size") ||
      fails(device == plan.device ? "" : "another device is current"))
    return -1;
  state().launch(plan, *static_cast<const Arguments *>(arguments), stream);
  return 0;
}

int mori_jit_plan_info(void *handle, char *text, int length) {
  const auto &request = static_cast<Plan *>(handle)->request;
  const long long waves = request.at("warpPerBlock");
  return 1 + std::snprintf(text, length, "gridX=%lld\nblockX=%lld\nsharedBytes=%lld\n",
                           request.at("blockNum"), 32 * waves, waves * 2 * request.at("hiddenDim"));
}
}
#pragma GCC visibility pop
