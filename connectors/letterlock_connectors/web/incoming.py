"""Turn what an operator posts into a message of their direct chat."""

import hashlib

from letterlock_connectors.contract import Incoming, ReplyPath
from letterlock_connectors.contract.console import Post
from letterlock_connectors.support.text import storable_json


def read(post: Post, *, key: str | None = None) -> Incoming:
    """The key covers the words too: a person who edits a post that seemed to fail, and sends it, means a new one."""
    operator, text = post.sender.address, post.text.replace("\0", "").encode(errors="replace").decode()
    files = [{"name": file.filename, "sha256": hashlib.sha256(file.content).hexdigest()} for file in post.files]
    raw = storable_json({"from": operator, "key": post.key, "text": text, "files": files})
    key = key or hashlib.sha256(raw).hexdigest()
    return Incoming(
        raw,
        key,
        post.sender,
        text=text,
        fresh_text=text,
        files=post.files,
        ids=(key,),
        thread=operator,
        room=operator,
        reply=ReplyPath(to=(operator,)),
    )
