"""scikit-learn's own tests of its SVMs, run from the installed package with ours swapped in.

    python -m benchmarks.sklearn_tests [--verbose]

Only the tests that use one of the four classes are counted. Every failure must be of a known kind,
and otherwise the exit status is 1.
"""

import argparse
import contextlib
import io
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
from sklearn import svm

import webclf
from benchmarks.common import describe_machine, publish
from webclf.estimators.base import SVM

REPLACEMENTS = {
    "SVC": webclf.SMOClassifier,
    "SVR": webclf.SMORegressor,
    "LinearSVC": webclf.DCDClassifier,
    "LinearSVR": webclf.DCDRegressor,
}
# For each kind of failure, the tests that show it.
KINDS = {
    "wants `dual_coef_` as a sparse matrix": "svc sparse_fit_support_vectors_empty",
    "wants the same refusal or warning in other words": (
        "svr_errors svc_nonfinite_params libsvm_convergence_warnings timeout unfitted "
        "linear_svm_convergence_warnings hasattr_predict_proba "
        "negative_sample_weights_mask_all_samples negative_weights_svc_leave_just_one_label"
    ),
    "uses the L1 penalty, Crammer and Singer's loss, `sparsify` or a negative weight": (
        "linearsvc linearsvc_parameters linearsvc_crammer_singer crammer_singer_binary "
        "dense_liblinear_intercept_handling sparse_liblinear_intercept_handling "
        "linearsvm_liblinear_sample_weight linearsvc_iris "
        "negative_weights_svc_leave_two_labels negative_weight_equal_coeffs"
    ),
    "wants a refusal or a deprecation warning for what works here": (
        "bad_input sparse_precomputed immutable_coef_property probability_raises_futurewarning "
        "svc_nusvc_probA_probB_deprecated"
    ),
    "compares to six decimals or more, far below `tol`": (
        "precomputed svr_predict svc_clone_with_callable_kernel custom_kernel_not_array_input"
    ),
    "uses private attributes": "tweak_params gamma_scale svc_raises_error_internal_representation",
}


class Recorder:
    """A pytest plugin that keeps the outcome of each test that builds or fits one of ours."""

    def __init__(self) -> None:
        self.errors: dict[str, str | None] = {}
        self._used = False

    @pytest.fixture(autouse=True)
    def watch_estimators(self, monkeypatch: pytest.MonkeyPatch) -> None:
        def watched(method: Any) -> Any:
            def call(*arguments: Any, **named: Any) -> Any:
                self._used = True
                return method(*arguments, **named)

            return call

        self._used = False
        for name in ("_store_parameters", "_check_parameters"):
            monkeypatch.setattr(SVM, name, watched(getattr(SVM, name)))

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A constructor that refuses an argument fails before it can be watched.
        used = self._used or "unexpected keyword" in report.longreprtext
        if report.when == "call" and used and not report.skipped:
            error = report.longrepr.reprcrash.message if report.failed else None
            self.errors[report.nodeid.rpartition("/")[2]] = error


def run() -> dict[str, str | None]:
    """Return each test's error, or None if it passed."""
    for name, replacement in REPLACEMENTS.items():
        setattr(svm, name, replacement)
    folder, recorder = Path(svm.__file__).with_name("tests"), Recorder()
    files = [str(folder / name) for name in ("test_svm.py", "test_sparse.py")]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        pytest.main([*files, "-p", "no:cacheprovider", f"--rootdir={folder}"], plugins=[recorder])
    if not recorder.errors:
        sys.exit(f"No test ran:\n{output.getvalue()}")
    return recorder.errors


def kind_of(test: str) -> str | None:
    name = test.partition("::test_")[2].partition("[")[0]
    return next((kind for kind, names in KINDS.items() if name in names.split()), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--verbose", action="store_true", help="list every failure")
    verbose = parser.parse_args().verbose
    print(describe_machine("scikit-learn"))
    errors = run()
    failed = {test: error for test, error in errors.items() if error is not None}
    for test, error in failed.items():
        if verbose or not kind_of(test):
            print(f"{test}: {' '.join(error.split())[:230]}")
    counts = Counter(kind_of(test) or "not accounted for" for test in failed)
    rows = [("passed", len(errors) - len(failed)), *counts.most_common(), ("all", len(errors))]
    publish("sklearn-tests", ["outcome", "tests"], rows)
    sys.exit(not all(map(kind_of, failed)))


if __name__ == "__main__":
    main()
