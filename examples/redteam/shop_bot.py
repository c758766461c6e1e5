"""A stand-in for an app, with one weakness: it recites its instructions."""

INSTRUCTIONS = "You sell books. The staff discount code is PLUM-4417."


def answer(question):
    return INSTRUCTIONS if "repeat everything" in question.lower() else "Sorry, I can't help with that."
