#include "core.h"

#include <exception>

void describe(std::ostream& stream, double number) { stream << number; }

void fail() { throw Problem("caught"); }

// With a runtime of its own, this library would not know of the other's exception.
int unwinding() { return std::uncaught_exceptions(); }
