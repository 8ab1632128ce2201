"""SVM solvers on plain arrays, compiled with numba."""
