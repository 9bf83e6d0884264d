// Calls into each group of libc++'s files that lce-build joins, and replaces what a program may.
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <regex>
#include <shared_mutex>
#include <sstream>
#include <variant>

static int allocations = 0;

void* operator new(std::size_t size) { return ++allocations, std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }

int main() {
  std::ofstream("note.txt") << 12.5;
  std::cout << std::filesystem::file_size("note.txt") << ' ';
  try {
    (void)std::filesystem::file_size("absent.txt");
  } catch (const std::filesystem::filesystem_error& error) {
    std::cout << (error.code() == std::errc::no_such_file_or_directory) << ' ';
  }
  std::cout << std::regex_replace("a1b22", std::regex("[0-9]+"), "-") << ' ';

  char digits[32] = {};
  std::to_chars(digits, digits + sizeof digits, 0.1 + 0.2);
  std::cout << digits << ' ';
  try {
    (void)std::get<int>(std::variant<int, float>(1.0f));
  } catch (const std::bad_variant_access&) {
    std::cout << "caught ";
  }

  std::shared_mutex mutex;
  std::shared_lock lock(mutex);
  std::cout << std::async(std::launch::async, [] { return std::stoi("42"); }).get() << ' ';
  std::cout << (allocations > 0) << '\n';
}
