"""One VAR's tests between nodes, by least squares or in another norm."""

from dataclasses import dataclass

from rootward.cited.norm import norm_gram
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.gram import Gram
from rootward.linear.regression import regress
from rootward.linear.var import Test, Tests, fit_links, gap_notes
from rootward.links.switches import switch_links
from rootward.links.tests import f_test, sign_and_delay
from rootward.sources.guard import Columns
from rootward.sources.nodes import Nodes


@dataclass(frozen=True, eq=False)
class Fitter:
    nodes: Nodes
    terms: Terms
    test: Test
    norm: float
    n_jobs: int

    def tests(self, panel: Panel) -> Tests:
        if self.norm == 2:
            return fit_links(panel, self.terms, self.test, None, self.n_jobs, self.nodes.groups)
        tests = self.tests_of(panel, norm_gram(panel, self.terms, self.norm))
        return tests._replace(notes=tuple(gap_notes(panel, self.terms.lags)))

    def tests_of(self, panel: Panel, gram: Gram) -> Tests:
        fit = regress(gram, self.terms.wanted)
        return Tests.of(panel, self.terms, gram, fit, self.nodes.groups)

    def columns(self, panel: Panel | None, tests: Tests, *, automatic: bool = False) -> Columns:
        columns = {
            "strength": tests.strength,
            **sign_and_delay(tests, self.terms.lags),
            "wald": tests.scores.wald,
            "p": f_test(tests.scores),
        }
        if panel and not self.nodes.regions:
            conditional = self.test != "pairwise"
            switches = switch_links(panel, self.terms, automatic=automatic, conditional=conditional)
            switches.write(columns)
        return columns
