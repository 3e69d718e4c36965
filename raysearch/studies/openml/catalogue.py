"""The tables of OpenML-CC18 (Bischl et al., 2021). Names and data ids are OpenML's, https://www.openml.org/s/99."""

import difflib
import re
from collections.abc import Sequence

from raysearch.errors import InputError

# Pinned, because OpenML holds several versions under one name and its client never caches the suite's list.
DATA_IDS: dict[str, int] = {
    "adult": 1590,
    "analcatdata_authorship": 458,
    "analcatdata_dmft": 469,
    "balance-scale": 11,
    "bank-marketing": 1461,
    "banknote-authentication": 1462,
    "Bioresponse": 4134,
    "blood-transfusion-service-center": 1464,
    "breast-w": 15,
    "car": 40975,
    "churn": 40701,
    "CIFAR_10": 40927,
    "climate-model-simulation-crashes": 40994,
    "cmc": 23,
    "cnae-9": 1468,
    "connect-4": 40668,
    "credit-approval": 29,
    "credit-g": 31,
    "cylinder-bands": 6332,
    "Devnagari-Script": 40923,
    "diabetes": 37,
    "dna": 40670,
    "dresses-sales": 23381,
    "electricity": 151,
    "eucalyptus": 188,
    "Fashion-MNIST": 40996,
    "first-order-theorem-proving": 1475,
    "GesturePhaseSegmentationProcessed": 4538,
    "har": 1478,
    "ilpd": 1480,
    "Internet-Advertisements": 40978,
    "isolet": 300,
    "jm1": 1053,
    "jungle_chess_2pcs_raw_endgame_complete": 41027,
    "kc1": 1067,
    "kc2": 1063,
    "kr-vs-kp": 3,
    "letter": 6,
    "madelon": 1485,
    "mfeat-factors": 12,
    "mfeat-fourier": 14,
    "mfeat-karhunen": 16,
    "mfeat-morphological": 18,
    "mfeat-pixel": 40979,
    "mfeat-zernike": 22,
    "MiceProtein": 40966,
    "mnist_784": 554,
    "nomao": 1486,
    "numerai28.6": 23517,
    "optdigits": 28,
    "ozone-level-8hr": 1487,
    "pc1": 1068,
    "pc3": 1050,
    "pc4": 1049,
    "pendigits": 32,
    "PhishingWebsites": 4534,
    "phoneme": 1489,
    "qsar-biodeg": 1494,
    "satimage": 182,
    "segment": 40984,
    "semeion": 1501,
    "sick": 38,
    "spambase": 44,
    "splice": 46,
    "steel-plates-fault": 40982,
    "texture": 40499,
    "tic-tac-toe": 50,
    "vehicle": 54,
    "vowel": 307,
    "wall-robot-navigation": 1497,
    "wdbc": 1510,
    "wilt": 40983,
}

# Columns that OpenML flags, for copies that come without its flags. The last three spell out the class.
FLAGGED_COLUMNS: dict[str, tuple[str, ...]] = {"MiceProtein": ("MouseID", "Genotype", "Treatment", "Behavior")}

# The tables of the augmentation paper. Its Table 3 counts every column, also those that OpenML flags.
PAPER_TABLES: tuple[str, ...] = (
    "credit-g",
    "eucalyptus",
    "cylinder-bands",
    "sick",
    "spambase",
    "optdigits",
    "semeion",
    "cnae-9",
    "ozone-level-8hr",
    "mfeat-fourier",
    "mfeat-factors",
    "mfeat-karhunen",
    "mfeat-pixel",
    "wall-robot-navigation",
    "first-order-theorem-proving",
    "bank-marketing",
    "dna",
    "madelon",
    "nomao",
    "Bioresponse",
    "har",
)

# The tables of the STab paper, with its names for them.
STAB_TABLES: dict[str, str] = {
    "adult": "Income",
    "GesturePhaseSegmentationProcessed": "Gesture",
    "wall-robot-navigation": "Robot",
    "first-order-theorem-proving": "Theorem",
}

_BY_LOWER_NAME = {name.lower(): name for name in DATA_IDS}
_BY_ID = {data_id: name for name, data_id in DATA_IDS.items()}


def resolve_names(names: Sequence[str]) -> dict[str, int]:
    """Return each table's own name and OpenML data id, in the order given and without repeats.

    A name is a CC18 name in any letter case, or a data id. A table outside CC18 is called `openml-ID`,
    because OpenML's names are not unique.
    """
    tables: dict[str, int] = {}
    unknown = []
    for given in dict.fromkeys(name.strip() for name in names if name.strip()):
        if name := _BY_LOWER_NAME.get(given.lower()):
            tables[name] = DATA_IDS[name]
        elif number := re.fullmatch(r"(?:openml-)?0*([1-9][0-9]{0,9})", given.lower()):
            data_id = int(number[1])
            tables[_BY_ID.get(data_id, f"openml-{data_id}")] = data_id
        else:
            unknown.append(f"OpenML-CC18 has no table {given!r}.{_suggestion(given.lower())}")
    remedy = "Give CC18 names or OpenML data ids, such as credit-g or 31."
    if unknown:
        raise InputError(" ".join([*unknown, remedy]))
    if not tables:
        raise InputError(f"no table was named. {remedy}")
    return tables


def _suggestion(given: str) -> str:
    # Long names are usually shortened rather than misspelt, and difflib scores a short part too low.
    close = [name for name in _BY_LOWER_NAME if len(given) > 2 and given in name]
    close = close or difflib.get_close_matches(given, _BY_LOWER_NAME, n=1)
    return f" Did you mean {' or '.join(repr(_BY_LOWER_NAME[name]) for name in close)}?" if close else ""
