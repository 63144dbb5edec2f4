// Runs the five corrected fault kernels as any HIP program would: by dlopen and HIP calls alone.
//
//   FLYC_EMULATE=gfx950 emulator_plain_c libflyc_hipemu.so FOLDER_OF_CODE_OBJECTS
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { hostToDevice = 1, deviceToHost = 2 };

static int (*hipInit)(unsigned);
static int (*hipMalloc)(void **, size_t);
static int (*hipMemcpy)(void *, const void *, size_t, int);
static int (*hipModuleLoadData)(void **, const void *);
static int (*hipModuleGetFunction)(void **, void *, const char *);
static int (*hipModuleLaunchKernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned,
                                    unsigned, unsigned, void *, void **, void **);
static int (*hipDeviceSynchronize)(void);

static const char *folder;

static void require(int condition, const char *what) {
  if (!condition) {
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
  }
}

#define HIP(call) require((call) == 0, #call)
#define BIND(library, name) require((*(void **)&(name) = dlsym(library, #name)) != NULL, #name)

static void *upload(const void *data, size_t bytes) {
  void *buffer = NULL;
  HIP(hipMalloc(&buffer, bytes));
  if (data)
    HIP(hipMemcpy(buffer, data, bytes, hostToDevice));
  return buffer;
}

static void run(const char *name, unsigned grid, unsigned block, void *first, void *second) {
  static char image[1 << 16];
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.good.hsaco", folder, name);
  FILE *file = fopen(path, "rb");
  require(file != NULL, path);
  require(fread(image, 1, sizeof image, file) < sizeof image, "the code object fits");
  fclose(file);

  void *module = NULL;
  void *function = NULL;
  void *arguments[] = {(void *)&first, (void *)&second};
  HIP(hipModuleLoadData(&module, image));
  HIP(hipModuleGetFunction(&function, module, name));
  HIP(hipModuleLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, NULL, arguments, NULL));
  HIP(hipDeviceSynchronize());
}

static uint32_t in[128];
static uint32_t out[256];

static void runPermutation(const char *name, unsigned block, unsigned flippedBits) {
  void *result = upload(NULL, sizeof in);
  run(name, 1, block, upload(in, sizeof in), result);
  HIP(hipMemcpy(out, result, sizeof in, deviceToHost));
  for (unsigned i = 0; i < 128; ++i)
    require(out[i] == in[i ^ flippedBits], name);
}

static void runSccClobber(void) {
  void *result = upload(NULL, sizeof out);
  run("scc_clobber", 4, 64, result, NULL);
  HIP(hipMemcpy(out, result, sizeof out, deviceToHost));
  for (unsigned i = 0; i < 256; ++i)
    require(out[i] == (i < 128 ? 111 : 222), "scc_clobber");
}

static void runTransposingRead(void) {
  uint16_t rows[256];
  uint16_t columns[256];
  for (unsigned i = 0; i < 256; ++i)
    rows[i] = (uint16_t)(in[i / 2] >> i % 2 * 16);
  void *result = upload(NULL, sizeof columns);
  run("tr_read_wait", 1, 64, upload(rows, sizeof rows), result);
  HIP(hipMemcpy(columns, result, sizeof columns, deviceToHost));
  for (unsigned g = 0; g < 4; ++g)
    for (unsigned r = 0; r < 4; ++r)
      for (unsigned c = 0; c < 16; ++c)
        require(columns[64 * g + 4 * c + r] == rows[64 * g + 16 * r + c], "tr_read_wait");
}

static void runWaterfall(void) {
  void *table[2] = {NULL, upload(NULL, 256)};
  run("waterfall", 1, 64, upload((void *)table, sizeof table), upload(in, 256));
  HIP(hipMemcpy(out, table[1], 256, deviceToHost));
  for (unsigned i = 0; i < 64; ++i)
    require(out[i] == in[i] + 1, "waterfall");
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: emulator_plain_c LIBRARY FOLDER");
  folder = argv[2];
  void *library = dlopen(argv[1], RTLD_NOW);
  require(library != NULL, argv[1]);
  BIND(library, hipInit);
  BIND(library, hipMalloc);
  BIND(library, hipMemcpy);
  BIND(library, hipModuleLoadData);
  BIND(library, hipModuleGetFunction);
  BIND(library, hipModuleLaunchKernel);
  BIND(library, hipDeviceSynchronize);
  HIP(hipInit(0));

  for (unsigned i = 0; i < 128; ++i)
    in[i] = (i + 1) * 2654435761U;
  runPermutation("dma_drain", 64, 63);
  runPermutation("lds_race", 128, 64);
  runSccClobber();
  runTransposingRead();
  runWaterfall();
  puts("all five kernels gave their stated outputs");
  return 0;
}
