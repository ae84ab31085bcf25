"""The worker process: answers pickled calls from `RSession` until its parent goes away."""

import os
import pickle
import threading
import time
from functools import cache
from typing import Any

import rpy2.rinterface as ri


@cache
def _definitions(script: str) -> Any:
    environment = ri.baseenv["new.env"](parent=ri.globalenv)
    ri.baseenv["sys.source"](ri.StrSexpVector([script]), envir=environment)
    return environment


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    """Serve calls. Whatever R prints goes to standard error, away from the answers."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    # R would otherwise run the .Rprofile and load the .RData of the working folder.
    ri.embedded.set_initoptions(("epibridge", "--quiet", "--no-save", "--no-restore", "--no-init-file"))
    ri.initr()
    # After R: numpy would load the system's C++ library, which can be too old for a private R.
    from epibridge.rbridge.values import from_r, to_r

    while calls.peek(1):
        script, function, arguments = pickle.load(calls)
        try:
            result = _definitions(script)[function](**{name: to_r(item) for name, item in arguments.items()})
            answer = True, from_r(result)
        except ri.embedded.RRuntimeError as error:
            answer = False, " ".join(str(error).split())
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
