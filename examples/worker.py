from letterlock_client import Work, Worker


def answer(work: Work) -> None:
    if work.messages:  # A job or a scheduled task has none.
        work.reply(f"Thank you. We are looking into: {work.messages[-1].subject}")


Worker(answer, concurrency=4).run()
