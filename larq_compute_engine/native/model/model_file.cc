#include "model/model_file.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "model/tflite_reader.h"

namespace lce {
namespace {

[[noreturn]] void FailToRead() {
  Fail(LCE_SYSTEM_ERROR, "cannot read the file: ", std::generic_category().message(errno),
       "; check the path of the .tflite model");
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

// False at the end of the file.
bool ReadMore(std::FILE* file, size_t count, std::vector<uint8_t>& bytes) {
  const size_t before = bytes.size();
  bytes.resize(before + count);
  bytes.resize(before + std::fread(bytes.data() + before, 1, count, file));
  if (std::ferror(file)) FailToRead();
  return bytes.size() == before + count;
}

}  // namespace

std::vector<uint8_t> ReadModelFile(const char* path) {
  const std::filesystem::path native_path = std::filesystem::u8path(path);
#if defined(_WIN32)
  const std::unique_ptr<std::FILE, CloseFile> file(_wfopen(native_path.c_str(), L"rb"));
#else
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(native_path.c_str(), "rb"));
#endif
  if (file == nullptr) FailToRead();
  std::vector<uint8_t> bytes;
  ReadMore(file.get(), 8, bytes);
  RequireTfliteHeader(bytes.data(), bytes.size());

  constexpr size_t kChunk = 1 << 16;
  std::error_code no_size;
  const uintmax_t size = std::filesystem::file_size(native_path, no_size);
  if (!no_size) {
    RequireModelSize(size);
    bytes.reserve(static_cast<size_t>(size) + kChunk);
  }
  while (ReadMore(file.get(), kChunk, bytes)) RequireModelSize(bytes.size());
  return bytes;
}

}  // namespace lce
