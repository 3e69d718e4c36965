"""Small real tables, from scikit-learn's bundled copies."""

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_breast_cancer

from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.tables.columns import plan_as_stored
from raysearch.tables.matrix import Matrix
from raysearch.tables.preprocessing import Preprocessor


def tumours(n_rows=200):
    """Eight numeric columns, one with gaps; two categorical columns; and the class in `target`."""
    source = load_breast_cancer(as_frame=True).frame.sample(n_rows, random_state=0).reset_index(drop=True)
    frame = source.iloc[:, :8].copy()
    frame.iloc[::9, 0] = np.nan
    frame["texture"] = pd.qcut(source["worst texture"], 3, labels=["fine", "medium", "coarse"]).astype("str")
    frame["size"] = pd.qcut(source["worst area"], 4, labels=["s", "m", "l", "xl"]).astype("str")
    return frame.assign(target=source["target"])


def tumour_matrix(n_train=70, n_validation=25):
    frame = tumours(n_train + n_validation).drop(columns="target")
    preprocessor = Preprocessor.fit(frame[:n_train], plan_as_stored(frame))
    train, validation = np.split(preprocessor.transform(frame), [n_train])
    return Matrix(train, validation, preprocessor.source, preprocessor.numeric)


def tumour_rows(dtype=torch.float32, device="cpu", **sizes):
    rows = DeviceMatrix.from_matrix(tumour_matrix(**sizes), torch.device(device))
    return DeviceMatrix(rows.train.to(dtype), rows.validation.to(dtype), rows.source, rows.numeric, rows.n_columns)
