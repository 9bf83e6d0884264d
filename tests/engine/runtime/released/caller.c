/* A program of the first release, whose lce.h is beside this file and must never change.
 * Runs MODEL on the raw bytes of standard input, and writes its output's to standard output. */
#include <stdio.h>
#include <string.h>

#include "lce.h"

int main(int argc, char** argv) {
  /* Neither the struct's padding nor what follows it may be taken for newer fields. */
  struct {
    lce_options options;
    char beyond[64];
  } memory;
  memset(&memory, 0xff, sizeof memory);
  lce_options* options = &memory.options;
  options->struct_size = sizeof *options;
  options->num_threads = 2;
  options->kernel_path = "reference";
  options->memory_limit = 1000;

  lce_interpreter* interpreter = NULL;
  if (argc != 2 || lce_create_from_file(argv[1], options, &interpreter) != LCE_OUT_OF_MEMORY) {
    return 2;
  }
  options->memory_limit = 0;
  if (lce_create_from_file(argv[1], options, &interpreter) != LCE_OK) return 3;
  const lce_tensor* input = lce_input(interpreter, 0);
  const lce_tensor* output = lce_output(interpreter, 0);
  if (fread(input->data, 1, input->bytes, stdin) != input->bytes) return 4;
  if (lce_invoke(interpreter) != LCE_OK) return 5;
  fwrite(output->data, 1, output->bytes, stdout);
  fprintf(stderr, "%s %s %d %d %s", lce_kernel_path(interpreter), input->name, (int)input->type,
          (int)input->shape[input->rank - 1], lce_step_at(interpreter, 0)->op);
  lce_destroy(interpreter);
  return 0;
}
