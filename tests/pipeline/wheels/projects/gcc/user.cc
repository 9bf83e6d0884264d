#include <cmath>
#include <exception>
#include <filesystem>
#include <locale>
#include <sstream>
#include <stdexcept>

#include "generated.h"

void Throw();
void Write(std::ostream& stream);
extern "C" int count_digits(int), union_is_cleared();

struct Comma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
};

extern "C" const char* facts(int two) {
  static std::string text;
  std::ostringstream out;
  out.imbue(std::locale(out.getloc(), new Comma));
  Write(out);
  try {
    Throw();
  } catch (const std::invalid_argument& error) {
    out << error.what() << " " << std::uncaught_exceptions();
  }
  std::error_code code;
  (void)std::filesystem::file_size("/no/such/file", code);
  int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
  threads += 1;
  __int128 large = static_cast<__int128>(two) << 100;  // An old libgcc_s lacks __divmodti4.
  out << " " << (code == std::errc::no_such_file_or_directory) << " " << threads << " "
      << count_digits(1234) << " " << union_is_cleared() << " " << GENERATED << " "
      << std::pow(two, 0.5) << " " << int(large / (large - two) + large % (large - two)) << " "
      << MACHINE;
  return (text = out.str()).c_str();
}
