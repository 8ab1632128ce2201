"""One run of a rival on the texts of standard input. SetFit's interpreter need not have webclf."""

import json
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SETFIT_MODEL, SETFIT_TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 128


def logistic_regression(X: Any, labels: list[Any], X_test: Any) -> list[str]:
    """Rows of length 1 need little regularisation: at C = 1 the largest class takes most pages."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)
    return model.fit(X, labels).predict(X_test).tolist()


def logistic(texts: list[str], labels: list[str], test: list[str]) -> list[str]:
    from webclf.features.encoder import load_encoder

    encoder = load_encoder("english")
    return logistic_regression(encoder.embed_texts(texts), labels, encoder.embed_texts(test))


def setfit(steps: str, texts: list[str], labels: list[str], test: list[str]) -> list[str]:
    """Fine-tune with SetFit's defaults, and give it the same head as the other rival."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(SETFIT_MODEL)
    model.model_body.max_seq_length = SETFIT_TOKENS
    with tempfile.TemporaryDirectory() as folder:
        options = TrainingArguments(folder, max_steps=int(steps), save_strategy="no")
        data = Dataset.from_dict({"text": texts, "label": labels})
        Trainer(model, options, train_dataset=data).train()
    return logistic_regression(model.encode(texts), labels, model.encode(test))


def main() -> None:
    learner, result, *options = sys.argv[1:]
    learners: dict[str, Any] = {"logistic": logistic, "setfit": setfit}
    answers = learners[learner](*options, **json.load(sys.stdin))
    # getrusage's peak would include that of the process which started this one.
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    found = {"answers": answers, "cpu_seconds": time.process_time(), "peak_mb": int(peak_kb) / 1024}
    Path(result).write_text(json.dumps(found))


if __name__ == "__main__":
    main()
