import warnings

import pytest

from fewseg.quiet import quietly


def test_silence_lasts_until_the_last_one_goes_whoever_came_first():
    with warnings.catch_warnings(action="error"):
        first, second = quietly(), quietly()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        warnings.warn("A patient's name", stacklevel=1)
        second.__exit__(None, None, None)
        with pytest.raises(UserWarning):
            warnings.warn("The user's own", stacklevel=1)
