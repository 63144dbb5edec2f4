// NVML for one GPU, whose load is the value of MOCK_NVML_LOAD. Without that it has no figures.
#include <stdlib.h>

enum { Success = 0, NotSupported = 3 };

int nvmlInit_v2(void) { return Success; }

int nvmlDeviceGetCount_v2(unsigned *count) {
  *count = 1;
  return Success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
  static char devices[1];
  *device = &devices[index];
  return Success;
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned rates[2]) {
  const char *load = getenv("MOCK_NVML_LOAD");
  if (!device || !load)
    return NotSupported;
  rates[0] = strtoul(load, NULL, 10);
  rates[1] = 0;
  return Success;
}
