#include <ostream>
#include <stdexcept>

void Throw() { throw std::invalid_argument("thrown"); }
void Write(std::ostream& stream) { stream << 1.5 << std::endl; }
