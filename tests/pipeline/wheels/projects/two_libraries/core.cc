#include "core.h"

void throw_standard() { throw std::invalid_argument("standard"); }
void throw_own() { throw Mistake("own"); }
std::any seven() { return 7; }
void print(std::ostream& stream, long double number) { stream << 12 << ' ' << number; }

#ifdef __linux__
extern "C" {
[[gnu::weak]] long lrand48() { return 42; }  // The C library has one too.
long other_name();
int getpid();
int __wrap_getpid() { return -1; }
[[gnu::used, gnu::section("entries")]] static int entry = 3;
extern int __start_entries[];
}
bool obeys_linker_options() {
  return lrand48() == 42 && other_name() == 42 && getpid() == -1 && __start_entries[0] == 3;
}
#else
bool obeys_linker_options() { return true; }
#endif

#ifdef _WIN32
static_assert(WIN32 && _WINDOWS, "CMake defines these for MSVC.");
// One explicit export must not end the export of all the rest.
extern "C" __declspec(dllexport) void marked() {}
#endif
