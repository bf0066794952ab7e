"""Exports scikit-learn pipelines, with inputs, as test folders in the folder given."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import numpy_helper
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm, tree
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

Job = tuple[str, BaseEstimator, np.ndarray, np.ndarray]


def jobs() -> Iterator[Job]:
    random = np.random.default_rng(0)
    x = random.normal(size=(150, 5)).astype(np.float32)
    value = x[:, 0] + x[:, 1] * x[:, 2]
    holes = np.where(random.random(x.shape) < 0.1, np.nan, x).astype(np.float32)
    two, four = (value > 0).astype(np.int64), np.digitize(value, [-1, 0, 1]) * 3
    for kind, y in {"two": two, "four": four, "named": np.array(["no", "yes"])[two]}.items():
        for i, model in enumerate([
            tree.DecisionTreeClassifier(),
            ensemble.RandomForestClassifier(11),
            ensemble.GradientBoostingClassifier(n_estimators=9),
            ensemble.AdaBoostClassifier(n_estimators=3),
            linear_model.LogisticRegression(),
            linear_model.RidgeClassifier(),
            svm.LinearSVC(),
            svm.SVC(),
            svm.SVC(kernel="poly", probability=True),
            svm.SVC(kernel="sigmoid"),
            svm.SVC(kernel="linear", probability=True),
            naive_bayes.GaussianNB(),
            neighbors.KNeighborsClassifier(3),
            MLPClassifier([6], max_iter=20),
        ]):
            yield f"{type(model).__name__}_{i}_{kind}", model, x, y
    for model in [
        ensemble.ExtraTreesRegressor(9),
        ensemble.GradientBoostingRegressor(n_estimators=9),
        ensemble.IsolationForest(n_estimators=3),
        linear_model.LinearRegression(),
        svm.SVR(),
        svm.OneClassSVM(),
        preprocessing.Binarizer(),
        preprocessing.RobustScaler(),
        preprocessing.KBinsDiscretizer(encode="onehot-dense"),
        make_pipeline(SelectKBest(k=3), preprocessing.StandardScaler(), preprocessing.PolynomialFeatures(), PCA(2)),
    ]:
        yield type(model).__name__, model, x, value
    for norm in ["l1", "l2", "max"]:
        yield f"Normalizer_{norm}", preprocessing.Normalizer(norm), x, value
    yield "targets", ensemble.RandomForestRegressor(3), x, x[:, :2]
    yield "double_classes", ensemble.RandomForestClassifier(3), x.astype(np.float64) / 3, four
    yield "missing", ensemble.RandomForestClassifier(5), holes, four
    yield "imputed", SimpleImputer(), holes, value
    yield "integers", tree.DecisionTreeClassifier(), (x * 3).astype(np.int64), four
    words = np.array(["red", "green", "blue", "the", "Grün"])[random.integers(5, size=(40, 6))]
    yield "OneHotEncoder", preprocessing.OneHotEncoder(sparse_output=False), words, value[:40]
    yield "OrdinalEncoder", preprocessing.OrdinalEncoder(), words, value[:40]
    texts = np.array([" ".join(row[: 2 + i % 5]) + "." for i, row in enumerate(words)])
    yield "counts", CountVectorizer(ngram_range=(1, 2), lowercase=False), texts, value[:40]
    yield "tfidf", TfidfVectorizer(lowercase=False), texts, value[:40]


def save(array: np.ndarray, name: str, path: Path) -> None:
    tensor = numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)
    path.write_bytes(tensor.SerializeToString())


def main() -> None:
    warnings.simplefilter("ignore")
    np.random.seed(0)
    for name, model, x, y in jobs():
        model.fit(x[:100], y[:100])
        # ONNX Runtime 1.26 gives these negative probabilities, so scikit-learn answers for them.
        binary_trees = name.startswith(("DecisionTreeC", "RandomForestC", "AdaBoostC")) and len(model.classes_) == 2
        zipmap = {"zipmap": False} if binary_trees else None
        exported = to_onnx(model, x[:1], options=zipmap, target_opset={"": 18, "ai.onnx.ml": 3})
        for i, rows in enumerate([x, x[-1:]]):
            data = Path(sys.argv[1], name, f"test_data_set_{i}")
            data.mkdir(parents=True)
            save(rows, "X", data / "input_0.pb")
            if binary_trees:
                save(model.predict(rows), "label", data / "output_0.pb")
                save(model.predict_proba(rows).astype(np.float32), "probabilities", data / "output_1.pb")
        (data.parent / "model.onnx").write_bytes(exported.SerializeToString())
        (data.parent / "data.json").write_text('{"rtol": 1e-4, "atol": 2e-5}')


if __name__ == "__main__":
    main()
