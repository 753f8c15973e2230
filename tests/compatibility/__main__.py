"""Write this version's fixtures. `make fixtures` runs it."""

import sys

from tests.compatibility import releases, writing

try:
    print(f"Wrote {writing.write(releases.Fixtures(releases.VERSION))}.")
except writing.NotWritten as error:
    sys.exit(str(error))
