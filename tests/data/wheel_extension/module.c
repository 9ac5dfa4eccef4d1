#include <Python.h>
#ifdef ROOT_MKLDNN
#include <mkldnn.h>
#define SGEMM mkldnn_sgemm
#else
#include <dnnl.h>
#define SGEMM dnnl_sgemm
#endif

static PyObject *square(PyObject *self, PyObject *args) {
    float a[4], c[4];
    if (!PyArg_ParseTuple(args, "ffff", a, a + 1, a + 2, a + 3)) return NULL;
    SGEMM('N', 'N', 2, 2, 2, 1, a, 2, a, 2, 0, c, 2);
    return Py_BuildValue("[ffff]", c[0], c[1], c[2], c[3]);
}

static PyMethodDef methods[] = {{"square", square, METH_VARARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo", NULL, 0, methods};

PyMODINIT_FUNC INIT(void) { return PyModuleDef_Init(&module); }
