/* The C API of lce-engine, which runs binarized neural networks from .tflite files.
 *
 * No function aborts or throws on bad input. One that fails returns a status other than LCE_OK,
 * and lce_last_error() then says why. An interpreter serves one call at a time; different
 * interpreters may be used from different threads at once.
 */
#ifndef LCE_H_
#define LCE_H_

#include <stddef.h>
#include <stdint.h>

/* The one statement of the engine's version: the build systems and the wheel read it here. */
#define LCE_VERSION "0.1.0"

#if defined(_WIN32)
#if defined(LCE_BUILDING_SHARED)
#define LCE_API __declspec(dllexport)
#else
#define LCE_API
#endif
#else
#define LCE_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lce_status {
  LCE_OK = 0,
  LCE_INVALID_ARGUMENT = 1, /* A null pointer, a bad option or shape, or a bad LCE_ISA. */
  LCE_INVALID_MODEL = 2,    /* The bytes break the rules of the format. */
  LCE_UNSUPPORTED = 3,      /* The model needs an op or type that the engine lacks. */
  LCE_OUT_OF_MEMORY = 4,    /* An allocation failed, or the model is over the memory limit. */
  LCE_SYSTEM_ERROR = 5      /* A file could not be read, or a thread could not be started. */
} lce_status;

/* Numbered as in TFLite. Bit-packed tensors are LCE_INT32. */
typedef enum lce_type {
  LCE_FLOAT32 = 0,
  LCE_INT32 = 2,
  LCE_UINT8 = 3,
  LCE_INT64 = 4,
  LCE_BOOL = 6,
  LCE_INT8 = 9
} lce_type;

/* The shape to load an input with, such as {"image", 4, sizes} for sizes of {1, 480, 640, 3}. */
typedef struct lce_shape {
  const char* name; /* See lce_input_name. NULL in a list that has every input, in order. */
  int32_t rank;
  const int32_t* sizes; /* NULL, with a rank of 0, keeps the file's shape. */
} lce_shape;

/* Zero means "the default" in every field. Start from LCE_OPTIONS_INIT. */
typedef struct lce_options {
  size_t struct_size;      /* sizeof(lce_options), so that later releases can append fields. */
  int32_t num_threads;     /* Including the caller's; at most 256. Default: 1. */
  const char* kernel_path; /* See lce_kernel_path. Default: $LCE_ISA, or else the fastest. */
  uint64_t memory_limit;   /* Bytes of tensors, weights and scratch space. Default: 4 GiB. */
  /* Default: the file's shapes, where an open axis is 1. An axis that the file fixes may change
   * too, unless an op has its size built in. The list is not needed after loading. */
  const lce_shape* input_shapes;
  size_t num_input_shapes;
} lce_options;

#define LCE_OPTIONS_INIT {sizeof(lce_options), 0, NULL, 0, NULL, 0}

/* An input or output. It belongs to its interpreter, and is valid for as long as that is. */
typedef struct lce_tensor {
  const char* name; /* The tensor's own. See also lce_input_name. */
  lce_type type;
  int32_t rank;
  const int32_t* shape;
  void* data; /* Row-major. Write inputs here and read outputs here; invoking keeps inputs. */
  size_t bytes;
  int32_t num_scales; /* 0 unless quantized; real = scale * (value - zero_point). */
  const float* scales;
  const int32_t* zero_points;
} lce_tensor;

/* One step of an inference: an op of the model, or several that were fused at load. */
typedef struct lce_step {
  const char* op;     /* Such as "CONV_2D" or "LceBconv2d+ADD". */
  const char* output; /* The name of the tensor that it writes. */
} lce_step;

typedef struct lce_interpreter lce_interpreter;

/* LCE_VERSION of the library in use. */
LCE_API const char* lce_version(void);

/* Why this thread's latest failed call failed. Valid until its next failure. */
LCE_API const char* lce_last_error(void);

/* The kernel paths that this CPU can run, slowest first; NULL after the last. */
LCE_API const char* lce_available_kernel_path(size_t index);

/* Loads a model. The bytes are not needed afterwards. `options` may be NULL. */
LCE_API lce_status lce_create(const void* model, size_t bytes, const lce_options* options,
                              lce_interpreter** interpreter);
/* The same, from a file with a UTF-8 path. */
LCE_API lce_status lce_create_from_file(const char* path, const lce_options* options,
                                        lce_interpreter** interpreter);
/* Accepts NULL. */
LCE_API void lce_destroy(lce_interpreter* interpreter);

/* The kernel path in use: "portable", "avx2", "avx512bw", "avx512" or "neon"; or, only on
 * request, "reference", the plain and slow form of every op. */
LCE_API const char* lce_kernel_path(const lce_interpreter* interpreter);

/* The bytes that the model counts against memory_limit. */
LCE_API uint64_t lce_memory_used(const lce_interpreter* interpreter);

/* The accessors by index return NULL when it is out of range. */
LCE_API size_t lce_input_count(const lce_interpreter* interpreter);
LCE_API const lce_tensor* lce_input(const lce_interpreter* interpreter, size_t index);
LCE_API size_t lce_output_count(const lce_interpreter* interpreter);
LCE_API const lce_tensor* lce_output(const lce_interpreter* interpreter, size_t index);
LCE_API size_t lce_step_count(const lce_interpreter* interpreter);
LCE_API const lce_step* lce_step_at(const lce_interpreter* interpreter, size_t index);

/* The name in the model's signature, such as a Keras layer's; or else the tensor's own. The order
 * of a file's inputs and outputs need not be that of the model that it was converted from. */
LCE_API const char* lce_input_name(const lce_interpreter* interpreter, size_t index);
LCE_API const char* lce_output_name(const lce_interpreter* interpreter, size_t index);

/* Computes the outputs from the inputs, and allocates nothing. */
LCE_API lce_status lce_invoke(lce_interpreter* interpreter);
/* The same, and writes each step's time to seconds[0 .. lce_step_count). */
LCE_API lce_status lce_invoke_timed(lce_interpreter* interpreter, double* seconds);

#ifdef __cplusplus
}
#endif

#endif /* LCE_H_ */
