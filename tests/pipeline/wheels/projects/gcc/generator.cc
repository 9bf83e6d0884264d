#include <iostream>

int main() { std::cout << "#define GENERATED " << 12 << "\n"; }
