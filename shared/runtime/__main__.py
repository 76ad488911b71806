"""Starts the streaming loop. `stream.sh` runs this."""

import gc

if __name__ == "__main__":
    # Garbage collection would only slow the imports. `main` turns it on after the first request.
    gc.disable()

    import uvloop

    from shared.runtime.streaming import main

    uvloop.run(main())
