// See compile_libcxx_once in BUILD.bazel.
int main() { return 0; }
