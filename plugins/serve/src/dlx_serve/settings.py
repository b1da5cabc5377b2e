"""The server's limits, and the settings that its command-line options change."""

import attrs

MAX_HEADER_BYTES = 16 * 1024  # of the request line and all headers
MAX_BODY_BYTES = 16 * 1024
MAX_PIPELINED_REQUESTS = 100  # of one connection
MAX_TEXT_LENGTH = 1000  # characters of one message
MAX_TURNS = 100  # of one conversation
MAX_STATE_BYTES = 256 * 1024  # of one dialogue, which then also fits a line of a dialogue log
MAX_QUEUED_REQUESTS = 1000  # of one worker
CONVERSATION_RATE = 10  # requests per second
BURST_SECONDS = 6  # A rate limit allows a burst of this many seconds' requests.


@attrs.frozen(kw_only=True)
class Settings:
    """The options of `dlx serve` that configure the application, which its help describes."""

    allowed_hosts: tuple[str, ...] = ()
    idle_timeout: float = 1800
    max_conversations: int = 100_000
    address_rate: float = 50
    thread_count: int = 1
