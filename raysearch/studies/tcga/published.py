"""What Khoeini, Peng and Ester (2024) report on TCGA."""

from statistics import fmean

from raysearch.studies.analysis.ranks import CONTROL, PAIR

PAPER_PAIR = "JM+GN"
PAPER_COEFFICIENTS = {"uniformity": 0.091, "alignment": 0.059}
# AUROC on its five tasks: over the fixed rates (Table 1), and at the random rate (Table 5).
_FIXED = {
    "JR": (0.744, 0.786, 0.706, 0.753, 0.788),
    "MR": (0.685, 0.724, 0.611, 0.624, 0.723),
    "JM": (0.758, 0.795, 0.710, 0.756, 0.807),
    "MM": (0.701, 0.715, 0.676, 0.723, 0.730),
    "GN": (0.706, 0.693, 0.680, 0.685, 0.736),
    "DO": (0.701, 0.713, 0.661, 0.697, 0.746),
    PAIR: (0.761, 0.807, 0.721, 0.771, 0.802),
    CONTROL: (0.750, 0.710, 0.689, 0.709, 0.712),
}
_RANDOM = {
    "JR": (0.743, 0.747, 0.648, 0.710, 0.774),
    "MR": (0.705, 0.713, 0.632, 0.663, 0.794),
    "JM": (0.759, 0.778, 0.657, 0.736, 0.727),
    "MM": (0.750, 0.722, 0.611, 0.664, 0.699),
    "GN": (0.708, 0.716, 0.676, 0.741, 0.756),
    "DO": (0.762, 0.744, 0.601, 0.730, 0.791),
    PAIR: (0.759, 0.770, 0.697, 0.760, 0.810),
}
# By whether the rate is random. The paper's tasks cannot be matched to a run's, so only their mean is shown.
PAPER_AUROC = {
    random: {rival: fmean(tasks) for rival, tasks in table.items()}
    for random, table in ((False, _FIXED), (True, _RANDOM))
}
