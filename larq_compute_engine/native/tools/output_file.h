#ifndef LCE_TOOLS_OUTPUT_FILE_H_
#define LCE_TOOLS_OUTPUT_FILE_H_

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "tools/utf8.h"

namespace lce::tools {

// Replaces a file whole or not at all. A device, pipe or link is written through instead.
inline void WriteFile(const std::string& path, const std::string& contents) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(fs::u8path(path), error);
  const bool replace = !fs::exists(status) || fs::is_regular_file(status);
  const std::string destination = replace ? path + ".partial" : path;
  std::FILE* file = OpenFile(destination, "wb");
  bool written =
      file != nullptr && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  written = file != nullptr && std::fclose(file) == 0 && written;
  error = written ? std::error_code() : std::error_code(errno, std::generic_category());
  if (written && replace) fs::rename(fs::u8path(destination), fs::u8path(path), error);
  if (!error) return;
  if (std::error_code ignored; replace) fs::remove(fs::u8path(destination), ignored);
  throw std::runtime_error("cannot write " + path + ": " + error.message() +
                           "; choose a file in a folder that you can write to");
}

}  // namespace lce::tools

#endif  // LCE_TOOLS_OUTPUT_FILE_H_
