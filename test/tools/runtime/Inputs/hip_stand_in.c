// A stand-in for libamdhip64, compiled against HIP's own headers.
//
// The headers check each prototype, and give the constants and the layout of hipDeviceProp_t. Each
// call then goes to `hip_stand_in.py` as a name and some words. That answers with one word.

#include <hip/hip_runtime_api.h>
#include <string.h>

typedef unsigned long long word;

int (*stand_in_handler)(const char *name, const word *words, int count, word *answer);
char stand_in_architecture[64];

static __thread hipError_t last_error;
static __thread int current_device;
static __thread word answer;

static hipError_t handle(const char *name, const word *words, int count) {
  word given = 0;
  if (stand_in_handler(name, words, count, &given)) return last_error = hipErrorInvalidValue;
  answer = given;
  return hipSuccess;
}

#define W(value) ((word)(value))
#define ASK(name, ...) \
  handle(name, (word[]){current_device, __VA_ARGS__}, sizeof((word[]){0, __VA_ARGS__}) / sizeof(word))
#define GIVE(place, ...) \
  (ASK(__VA_ARGS__) ? last_error : (*place = (__typeof__(*place))answer, hipSuccess))
#define REQUIRE(condition) \
  if (!(condition)) return last_error = hipErrorInvalidValue

enum { DEVICES = 2 };

const char *hipGetErrorName(hipError_t error) {
  return error == hipErrorInvalidValue ? "hipErrorInvalidValue" : "hipErrorUnknown";
}

const char *hipGetErrorString(hipError_t error) { return "invalid argument"; }

hipError_t hipGetLastError(void) {
  hipError_t error = last_error;
  last_error = hipSuccess;
  return error;
}

hipError_t hipGetDeviceCount(int *count) {
  *count = DEVICES;
  return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
  *device = current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  REQUIRE(0 <= device && device < DEVICES);
  current_device = device;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  REQUIRE(0 <= device && device < DEVICES);
  memset(properties, 0xff, sizeof *properties);
  strcpy(properties->name, "a stand-in");
  strcpy(properties->gcnArchName, stand_in_architecture);
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
  if (attribute == hipDeviceAttributeMultiprocessorCount) return GIVE(value, "compute_units");
  REQUIRE(attribute == hipDeviceAttributeMaxSharedMemoryPerBlock);
  return GIVE(value, "lds_bytes");
}

hipError_t hipDeviceSynchronize(void) { return ASK("synchronize"); }

hipError_t hipMalloc(void **memory, size_t size) { return GIVE(memory, "allocate", size); }

hipError_t hipFree(void *memory) { return ASK("free", W(memory)); }

hipError_t hipMallocAsync(void **memory, size_t size, hipStream_t stream) {
  return GIVE(memory, "allocate", size);
}

hipError_t hipFreeAsync(void *memory, hipStream_t stream) {
  return ASK("free_on_stream", W(memory), W(stream));
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  return ASK("fill", W(to), value, count, W(stream));
}

// HIP 7 made the source of this one `const`.
#if HIP_VERSION_MAJOR >= 7
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void *from, size_t size) {
#else
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void *from, size_t size) {
#endif
  return ASK("upload", W(to), W(from), size);
}

hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t size) {
  return ASK("download", W(to), W(from), size);
}

hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t size) {
  return ASK("copy", W(to), W(from), size);
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  return GIVE(module, "load", W(image));
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  return GIVE(function, "find", W(module), W(name));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz,
                                 unsigned bx, unsigned by, unsigned bz, unsigned lds,
                                 hipStream_t stream, void **parameters, void **extra) {
  REQUIRE(!extra);
  return ASK("launch", W(function), gx, gy, gz, bx, by, bz, lds, W(stream), W(parameters));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
  REQUIRE(flags == hipStreamNonBlocking);
  return GIVE(stream, "create_queue");
}

hipError_t hipStreamSynchronize(hipStream_t stream) { return ASK("drain", W(stream)); }

hipError_t hipStreamDestroy(hipStream_t stream) { return ASK("destroy", W(stream)); }

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  REQUIRE(mode == hipStreamCaptureModeRelaxed);
  return ASK("begin_capture", W(stream));
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
  return GIVE(graph, "end_capture", W(stream));
}

hipError_t hipGraphInstantiate(hipGraphExec_t *instance, hipGraph_t graph, hipGraphNode_t *failed,
                               char *log, size_t size) {
  REQUIRE(!failed && !log && !size);
  return GIVE(instance, "instantiate", W(graph));
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
  return ASK("replay", W(instance), W(stream));
}

hipError_t hipGraphDestroy(hipGraph_t graph) { return ASK("destroy", W(graph)); }

hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return ASK("destroy", W(instance)); }

hipError_t hipEventCreate(hipEvent_t *event) { return GIVE(event, "create_event"); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return ASK("record", W(event), W(stream));
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
  return GIVE(milliseconds, "elapsed", W(start), W(stop));
}

hipError_t hipEventDestroy(hipEvent_t event) { return ASK("destroy", W(event)); }
