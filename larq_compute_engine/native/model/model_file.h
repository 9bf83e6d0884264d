#ifndef LCE_MODEL_MODEL_FILE_H_
#define LCE_MODEL_MODEL_FILE_H_

#include <cstdint>
#include <vector>

namespace lce {

// Reads a file or a pipe, whose path is UTF-8. One that is not a model is refused without being
// read to its end.
std::vector<uint8_t> ReadModelFile(const char* path);

}  // namespace lce

#endif  // LCE_MODEL_MODEL_FILE_H_
