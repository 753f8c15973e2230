"""The agents of `bench.trips`. It is run as a script by each build's Python, and so uses that build's client.

Its arguments are the hub's URL and how many agents there are. Its input is a line with the token, and a line of JSON
with the answer to each question's first word.
"""

import json
import sys

from letterlock_client import AsyncWork, Worker

if __name__ == "__main__":
    token, answers = input(), json.loads(input())

    async def answer(work: AsyncWork) -> None:
        await work.reply(answers[work.claim.messages[-1].text.split(maxsplit=1)[0]])

    Worker(answer, url=sys.argv[1], token=token, concurrency=int(sys.argv[2])).run()
