"""The command line, which joins the service, the workers and the client."""

import atexit
import gc

# Collecting would take a quarter of a command's time, among the objects that imports make. This is
# here so that it also holds in child processes, which import the program again.
gc.set_threshold(30_000)
atexit.register(gc.freeze)
