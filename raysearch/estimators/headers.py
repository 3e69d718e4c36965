"""A table's column names, as scikit-learn's checks take them."""

import pandas as pd


def has_names(frame: pd.DataFrame) -> bool:
    """Return whether the columns are called anything but 0, 1, 2, ..."""
    return list(frame.columns) != list(range(frame.shape[1]))


def header_of(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame without rows and with text for names. We take years and other numbers as names too."""
    return frame[:0].set_axis([str(name) for name in frame.columns], axis="columns") if has_names(frame) else frame[:0]
