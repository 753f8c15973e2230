"""The conformance suite: one set of faults for every kind of channel."""

from letterlock.testing.suite.amending import Amending
from letterlock.testing.suite.pointing import Pointing
from letterlock.testing.suite.receiving import Receiving
from letterlock.testing.suite.sending import Sending
from letterlock.testing.suite.serving import Serving


class ConformanceSuite(Serving, Pointing, Amending, Sending, Receiving):
    """Subclass it under a name that pytest collects. Set `provider`, and the traits that are not the usual ones."""
