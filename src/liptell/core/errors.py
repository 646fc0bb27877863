"""Errors that a user can act on. The command line prints them without a traceback."""


class LiptellError(Exception):
    """Something is wrong with the input or the set-up; the message says what."""


class TransientError(LiptellError):
    """A fault that may pass, such as a server that does not answer. Unattended runs try again."""


class MediaError(LiptellError):
    """A file could not be read as a video. `code` is stable and meant for programs."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # both in `args`, so it crosses process boundaries whole
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
