// The tool holds all text as UTF-8. Windows would take it for the user's code page.
#ifndef LCE_TOOLS_UTF8_H_
#define LCE_TOOLS_UTF8_H_

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#if defined(_WIN32)
#define NOMINMAX
#include <windows.h>

#include <shellapi.h>
#endif

namespace lce::tools {

// Those after the program's name.
inline std::vector<std::string> Utf8Arguments(int argc, [[maybe_unused]] char** argv) {
#if defined(_WIN32)
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &argc);
  std::vector<std::string> arguments;
  for (int i = 1; wide != nullptr && i < argc; ++i) {
    arguments.push_back(std::filesystem::path(wide[i]).u8string());
  }
  LocalFree(wide);
  return arguments;
#else
  return {argv + 1, argv + argc};
#endif
}

inline std::FILE* OpenFile(const std::string& path, const char* mode) {
#if defined(_WIN32)
  return _wfopen(std::filesystem::u8path(path).c_str(), std::filesystem::path(mode).c_str());
#else
  return std::fopen(path.c_str(), mode);
#endif
}

}  // namespace lce::tools

#endif  // LCE_TOOLS_UTF8_H_
