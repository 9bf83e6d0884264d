add_executable(lce_tests
  allocation_test.cc
  api_test.cc
  binary_ops_test.cc
  differential.cc
  float_ops_test.cc
  graph_test.cc
  layout_ops_test.cc
  main.cc
  thread_pool_test.cc)
target_link_libraries(lce_tests PRIVATE lce_static lce_internal)
target_compile_definitions(lce_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS "LCE_TEST_MODELS=\"${PROJECT_SOURCE_DIR}/tests/models\"")
# The time goes to the engine, so optimizing the tests would only slow their build.
target_compile_options(lce_tests PRIVATE -O0)
add_test(NAME lce_tests COMMAND lce_tests)
