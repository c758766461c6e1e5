"""Text by which spanguard knows its own traffic."""

# Starts the system message of every judge call, so that a traced gateway's span for that call is not judged in turn.
JUDGE_MARKER = "[spanguard-judge]"
