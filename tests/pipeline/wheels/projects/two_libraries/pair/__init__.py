"""A module, and the C++ library that it calls."""
