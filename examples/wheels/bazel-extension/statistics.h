#pragma once

#include <vector>

// Throws std::invalid_argument if there are no values.
double Variance(const std::vector<double>& values);
