function(lce_add_tests name)
  # The linker keeps an inline function's first copy. The engine's is the optimized one.
  add_executable(${name} $<TARGET_OBJECTS:lce_objects>
    ${ARGN} differential.cc graph_test.cc main.cc thread_pool_test.cc)
  target_link_libraries(${name} PRIVATE lce_static lce_internal)
  target_compile_definitions(${name} PRIVATE
    DOCTEST_CONFIG_SUPER_FAST_ASSERTS "LCE_TEST_MODELS=\"${PROJECT_SOURCE_DIR}/tests/models\"")
  # The time goes to the engine, so optimizing the tests would only slow their build.
  target_compile_options(${name} PRIVATE -O0)
endfunction()

lce_add_tests(lce_tests
  allocation_test.cc api_test.cc binary_ops_test.cc float_ops_test.cc layers_test.cc layout_ops_test.cc
  low_bit_test.cc reducing_ops_test.cc)
add_test(NAME lce_tests COMMAND lce_tests)

# For ThreadSanitizer, which does not let allocation_test.cc replace `new`.
lce_add_tests(lce_races binary_ops_test.cc float_ops_test.cc layers_test.cc)
set_target_properties(lce_races PROPERTIES EXCLUDE_FROM_ALL ON)

add_executable(lce_fuzzer EXCLUDE_FROM_ALL fuzz_model.cc)
target_link_libraries(lce_fuzzer PRIVATE lce_static lce_internal)
target_link_options(lce_fuzzer PRIVATE -fsanitize=fuzzer)
