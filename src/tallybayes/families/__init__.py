"""One file per kind of feature: its tally, how tallies merge, and the tables derived from it."""

from .base import Family
from .bernoulli import Bernoulli
from .by_value import ByValue
from .categorical import Categorical
from .gaussian import Gaussian
from .multinomial import Complement, Multinomial

# In the order in which their terms are added.
FAMILIES: dict[str, type[Family]] = {
    family.kind: family
    for family in (Bernoulli, Categorical, ByValue, Gaussian, Multinomial, Complement)
}
