#ifndef LCE_MODEL_TFLITE_READER_H_
#define LCE_MODEL_TFLITE_READER_H_

#include <cstddef>
#include <cstdint>

#include "model/graph.h"

namespace lce {

// Reads the main subgraph of a .tflite file, and refuses ops that the engine lacks. `data` must be
// aligned to 8 bytes, and the graph's constants point into it. The graph is not yet validated.
Graph ReadTflite(const uint8_t* data, size_t size);

// Refuses, from its first 8 bytes, a file that is not a TFLite model.
void RequireTfliteHeader(const uint8_t* data, size_t size);

// Refuses more than a FlatBuffer can address.
void RequireModelSize(uint64_t size);

}  // namespace lce

#endif  // LCE_MODEL_TFLITE_READER_H_
