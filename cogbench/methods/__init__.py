"""One module per method: what to ask of an engine, and how its answers become a distribution."""

from cogbench.methods.avgconf import AvgConf
from cogbench.methods.exact import Exact
from cogbench.methods.method import Method
from cogbench.methods.pairrank import PairRank
from cogbench.methods.reasoned import Reasoned
from cogbench.methods.sampled import Sampled
from cogbench.methods.verbalized import Verbalized

METHODS: dict[str, type[Method]] = {
    "exact": Exact,
    "sampled": Sampled,
    "reasoned": Reasoned,
    "avgconf": AvgConf,
    "pairrank": PairRank,
    "verbalized": Verbalized,
}
