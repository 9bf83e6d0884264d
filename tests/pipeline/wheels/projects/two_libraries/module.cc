#include <Python.h>

#include <cmath>
#include <sstream>

#include "core.h"

int plugins;

template <typename Error>
static const char* caught(void (*thrower)()) {
  try {
    thrower();
  } catch (const Error&) {
    return "by type";
  } catch (...) {
  }
  return "as unknown";
}

static PyObject* probe(PyObject*, PyObject*) {
  std::ostringstream stream;
  print(stream, std::stold("2.5"));
  std::any value = seven();
  return Py_BuildValue("sssiii", caught<std::invalid_argument>(throw_standard),
                       caught<Mistake>(throw_own), stream.str().c_str(),
                       std::any_cast<int>(&value) != nullptr, plugins, obeys_linker_options());
}

static PyObject* exponential(PyObject*, PyObject* number) {
  return PyFloat_FromDouble(std::exp(PyFloat_AsDouble(number)));
}

static PyMethodDef methods[] = {{"probe", probe, METH_NOARGS}, {"exp", exponential, METH_O}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_module", nullptr, -1, methods};
PyMODINIT_FUNC PyInit__module() { return PyModule_Create(&definition); }
