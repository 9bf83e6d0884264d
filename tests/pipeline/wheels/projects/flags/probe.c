/* Reports all that a compiler's or a linker's flag could change. NAME is the module's name. */
#include <Python.h>
#include <math.h>
#include <stdlib.h>

#define TEXT_OF(words) #words
#define TEXT(macro) TEXT_OF(macro)
#define JOINED(first, second) first##second
#define INIT(name) JOINED(PyInit_, name)

int plugins, tentative;
int exception_value(void), from_archive(void), overflows(int);
extern char defined_by_the_linker __attribute__((weak));
extern const int __start_entries[], __stop_entries[];
__attribute__((used, section("entries"))) static const int first_entry = 1;
enum small { kOnly };

int __wrap_from_archive(void) { return -1; }

static int threads(void) {
  int count = 0;
#pragma omp parallel num_threads(3) reduction(+ : count)
  count += 1;
  return count;
}

static PyObject* facts(PyObject* self, PyObject* unused) {
  static const char macros[] = TEXT((__OPTIMIZE__, __OPTIMIZE_SIZE__, NDEBUG, __FAST_MATH__, CHOSEN,
                                     __SSE3__, __SSP_STRONG__, __STDC_VERSION__, __PIC__));
  volatile double not_a_number = NAN;
  return Py_BuildValue("{ss si si si si si si si si sl si si}", "macros", macros, "char", (char)-1,
                       "enum", (int)sizeof(enum small), "nan", !!__builtin_isnan(not_a_number),
                       "overflow", overflows(INT_MAX), "plugins", plugins, "entries",
                       (int)(__stop_entries - __start_entries), "archive", from_archive(), "defsym",
                       &defined_by_the_linker != NULL, "interposed", lrand48() == 42 ? 1L : 0L,
                       "threads", threads(), "exception", exception_value());
}

static PyMethodDef methods[] = {{"facts", facts, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, TEXT(NAME), NULL, -1, methods};
PyMODINIT_FUNC INIT(NAME)(void) { return PyModule_Create(&definition); }
