from tests.support.console import start_console  # noqa: F401
