"""A job's states, as the service and its clients name them."""

from typing import Literal

State = Literal["sampling", "learning", "done", "failed", "cancelled"]
LIVE = ("sampling", "learning")
