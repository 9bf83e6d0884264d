struct Failure {
  int value;
};

extern "C" int exception_value() {
  try {
    throw Failure{7};
  } catch (const Failure& failure) {
    return failure.value;
  }
}
