#include <Python.h>

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_module"};
PyMODINIT_FUNC PyInit__module(void) { return PyModule_Create(&definition); }

void by_file(void) {}
void by_option(void) {}
void by_setuptools(void) {}
void by_nothing(void) {}
