from letterlock_parlour.testing import LocalParlour

from letterlock.testing import ConformanceSuite


class TestParlour(ConformanceSuite):
    provider = LocalParlour
    shows_sent = True
