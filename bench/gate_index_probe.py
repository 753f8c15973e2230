"""Store each lot of texts in a new hub, and print the CPU seconds that the gate then takes to index it.

It runs in any release's folder, and drives that release through the `bench/gate.py` that came with it.
"""

import asyncio
import json
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from bench import gate

release: Any = gate


async def main(home: Path, lots: list[list[str]]) -> list[float]:
    hub, owner = release.open_hub(release.Settings(home=home, database_url=None, vault_key=None))
    seconds = []
    with closing(hub.store):
        desk = await release.Desk.set_up(hub, owner.token)
        for texts in lots:
            await hub.store.write(desk._receive, "archive", texts)
            # Numbering the events is the ledger's work. No workspace has this id, so nothing is indexed yet.
            await hub.indexer.catch_up("none")
            began = time.process_time()
            await hub.indexer.catch_up(desk.owner.caller.workspace_id)
            seconds.append(time.process_time() - began)
            for text in (texts[0], texts[-1]):
                await desk.reply(text[len(text) // 3 :][:120], "held")
    return seconds


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(Path(sys.argv[1]), json.load(sys.stdin)))))
