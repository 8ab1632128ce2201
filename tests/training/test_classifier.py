from dataclasses import replace

import numpy as np

from tests.training.test_few_labels import topical_pages
from webclf import PageClassifier
from webclf.training.few_labels.pool import Teaching
from webclf.training.loading import load_dataset
from webclf.training.trainer import train


def test_with_unlabelled_pages_it_fits_the_model_of_the_command():
    pages = [replace(p, label=None) if n % 7 else p for n, p in enumerate(topical_pages(100))]
    expected = train(load_dataset(pages, teaching=Teaching())).model
    model = PageClassifier().fit(pages).model_
    assert model.info["unlabelled"] == expected.info["unlabelled"] > 0
    assert np.array_equal(model.svm.weights, expected.svm.weights)
