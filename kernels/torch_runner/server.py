"""The request loop. It imports PyTorch only on demand, so that a machine without it gets a reply too."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, TextIO

Message = dict[str, Any]


def serve(requests: Iterable[str], replies: TextIO, answer: Callable[[Message], Message]) -> None:
    """Writes one reply line for each request line. A request that fails costs only itself."""
    for line in requests:
        try:
            reply = json.dumps(answer(json.loads(line)), allow_nan=False)
        except Exception as error:  # libraries raise every kind, and each is only this request's failure
            reply = json.dumps({"error": str(error).strip().partition("\n")[0] or type(error).__name__})
        print(reply, file=replies, flush=True)


def answer_with_torch(request: Message) -> Message:
    try:
        from . import session
    except ImportError as error:
        raise RuntimeError(f"{sys.executable} cannot import PyTorch and Triton ({error})") from error
    return session.answer(request)


def main() -> None:
    # Libraries print to descriptor 1 as they please, so replies go to a private copy of it.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    serve(sys.stdin, replies, answer_with_torch)
