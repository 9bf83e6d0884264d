#include "statistics.h"

#include <numeric>
#include <stdexcept>

double Variance(const std::vector<double>& values) {
  if (values.empty()) throw std::invalid_argument("there are no values");
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum / values.size();
}
