#include <ostream>
#include <stdexcept>

struct Problem : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void describe(std::ostream& stream, double number);
void fail();
int unwinding();
