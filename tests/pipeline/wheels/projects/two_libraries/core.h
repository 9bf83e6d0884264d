#include <any>
#include <ostream>
#include <stdexcept>

struct Mistake : std::runtime_error {
  using runtime_error::runtime_error;
};

void throw_standard();
void throw_own();
std::any seven();
void print(std::ostream& stream, long double number);
bool obeys_linker_options();
