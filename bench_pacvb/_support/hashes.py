"""Numbers by which a row is known again, and from which it cannot be read."""

import numpy as np
import pandas as pd


def input_hashes(table: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(table, copy=False), index=False).to_numpy()
